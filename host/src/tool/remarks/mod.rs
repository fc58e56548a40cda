//! What servers said that a script's values do not carry, gathered into a few short notes for the model.
//!
//! Invariant: the notes follow from the answers alone, so a replay has the same ones.

mod beside;
mod failure;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::beside::is_caveat;
use super::result::{self, Payload};
use super::returns::Wrapper;
use super::{Returns, content};
use crate::util::text::clip;
use crate::util::{json, units};

/// Of each topic. One more note counts the calls to other tools.
const MAX_TOOLS: usize = 5;
const MAX_QUOTES: usize = 3;
const MAX_QUOTE_BYTES: usize = 300;
/// An image costs a model about a thousand tokens, and a loop can fetch thousands.
const MAX_ATTACHED: usize = 4;
const MAX_ATTACHED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Remarks {
    groups: Vec<Group>,
    /// For each topic, the calls that got no group.
    ungrouped: [usize; Topic::ALL.len()],
    attached: Vec<Value>,
}

/// A call that a server has answered.
#[derive(Clone, Copy)]
pub(crate) struct Answered<'a> {
    pub server: &'a str,
    pub tool: &'a str,
    /// Their start, as JSON.
    pub arguments: &'a str,
    /// The whole MCP result.
    pub result: &'a Value,
}

#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Failure,
    Mismatch,
    Text,
    Media,
}

impl Topic {
    const ALL: [Self; 4] = [Self::Failure, Self::Mismatch, Self::Text, Self::Media];
}

/// One tool's calls on one topic.
struct Group {
    topic: Topic,
    server: String,
    tool: String,
    calls: usize,
    quotes: Vec<Quote>,
    /// Some text or block was left out.
    has_more: bool,
}

struct Quote {
    text: String,
    /// Of the first call that said it.
    arguments: String,
}

impl Remarks {
    /// For a call whose script was given the value alone.
    pub fn note_value(&mut self, call: Answered, returns: Option<&Returns>, given: &Payload) {
        if let Some(Returns::Declared { kinds, .. }) = returns
            && !kinds.is_empty()
            && !kinds.contains(&given.kind())
        {
            self.add(Topic::Mismatch, call, &result::mismatch(given.kind(), kinds));
        }
        let structured = &call.result["structuredContent"];
        if structured.is_null() {
            return self.note_failure(call, given.text());
        }
        let mut beside = beside::find(call.result, given);
        if let Some(Returns::Declared { wrapper: Some(wrapper), .. }) = returns
            && let Some(fields) = structured.as_object()
            && fields.contains_key(wrapper.key())
        {
            let others = fields.iter().filter(|(key, field)| *key != wrapper.key() && !field.is_null());
            beside.lines.extend(others.take(MAX_QUOTES).map(|(key, field)| format!("{key}: {field}")));
        }
        let text = beside.lines.join("\n");
        // What a tool declares to be content is a document, even if it is a log of one error.
        let is_document = matches!(returns, Some(Returns::Declared { wrapper: Some(Wrapper::Content), .. }));
        let in_value = if is_document { None } else { failure::reported_in(given.text()) };
        if let Some(error) = in_value.or_else(|| failure::reported_in(&text)) {
            self.add(Topic::Failure, call, error);
            if text.contains(error) {
                beside.lines.clear();
            }
        }
        if !beside.lines.is_empty() {
            self.add(Topic::Text, call, &text);
        }
        if !beside.media.is_empty() {
            self.attach(call, &beside.media);
        }
    }

    /// For a call whose script asked for the result's text or for all of it. It has missed nothing, but
    /// it cannot know a failure that is not marked as one.
    pub fn note_raw(&mut self, call: Answered) {
        if call.result["isError"] != true
            && let Some(text) = result::blocks(call.result).iter().find_map(result::text_of)
        {
            self.note_failure(call, text);
        }
    }

    /// The notes, and the blocks that they say are attached.
    pub fn finish(self) -> (Vec<String>, Vec<Value>) {
        let mut notes = Vec::new();
        for topic in Topic::ALL {
            notes.extend(self.groups.iter().filter(|group| group.topic == topic).map(Group::note));
            if self.ungrouped[topic as usize] > 0 {
                notes.push(format!(
                    "So did {} to other tools.",
                    units::count(self.ungrouped[topic as usize], "call")
                ));
            }
        }
        (notes, self.attached)
    }

    fn note_failure(&mut self, call: Answered, text: &str) {
        if let Some(error) = failure::reported_in(text) {
            self.add(Topic::Failure, call, error);
        }
    }

    fn add(&mut self, topic: Topic, call: Answered, text: &str) {
        let Some(group) = self.count(topic, call) else { return };
        let text = clip(text, MAX_QUOTE_BYTES);
        if group.quotes.iter().any(|quote| quote.text == text) {
            return;
        }
        // `Created record 17` says no more than `Created record 16` did. Each failure is news.
        let words = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
        if topic != Topic::Failure && group.quotes.iter().any(|quote| words(&quote.text) == words(&text)) {
            group.has_more = true;
            return;
        }
        if group.quotes.len() == MAX_QUOTES {
            group.has_more = true;
            match group.quotes.iter().rposition(|quote| !is_caveat(&quote.text)) {
                Some(plain) if is_caveat(&text) => drop(group.quotes.remove(plain)),
                _ => return,
            }
        }
        group.quotes.push(Quote { text: text.into_owned(), arguments: call.arguments.to_owned() });
    }

    fn attach(&mut self, call: Answered, blocks: &[&Value]) {
        let mut is_any_left_out = false;
        for &block in blocks {
            if self.attached.iter().any(|known| content::encoded(known) == content::encoded(block)) {
                continue;
            }
            let bytes: usize = self.attached.iter().chain([block]).map(json::size).sum();
            if self.attached.len() < MAX_ATTACHED
                && bytes <= MAX_ATTACHED_BYTES
                && let Some(block) = content::well_formed(block)
            {
                self.attached.push(block);
            } else {
                is_any_left_out = true;
            }
        }
        if let Some(group) = self.count(Topic::Media, call) {
            group.has_more |= is_any_left_out;
        }
    }

    /// Counts the call, and gives its group unless there are too many.
    fn count(&mut self, topic: Topic, Answered { server, tool, .. }: Answered) -> Option<&mut Group> {
        let is_its = |group: &Group| group.topic == topic && group.server == server && group.tool == tool;
        if !self.groups.iter().any(is_its) {
            if self.groups.iter().filter(|group| group.topic == topic).count() == MAX_TOOLS {
                self.ungrouped[topic as usize] += 1;
                return None;
            }
            let (server, tool) = (server.to_owned(), tool.to_owned());
            self.groups.push(Group { topic, server, tool, calls: 0, quotes: Vec::new(), has_more: false });
        }
        let group = self.groups.iter_mut().find(|group| is_its(group))?;
        group.calls += 1;
        Some(group)
    }
}

impl Group {
    fn note(&self) -> String {
        let calls = format!(
            "{} to `{}.{}`",
            units::count(self.calls, "call"),
            clip(&self.server, 100),
            clip(&self.tool, 100)
        );
        // As JSON strings, so that a server's text cannot pass for ours.
        let quoted = |quote: &Quote| Value::from(quote.text.as_str()).to_string();
        let list = |spell: &dyn Fn(&Quote) -> String, separator: &str| {
            let more = if self.has_more { Some("…".to_owned()) } else { None };
            self.quotes.iter().map(spell).chain(more).collect::<Vec<_>>().join(separator)
        };
        match self.topic {
            Topic::Failure => format!(
                "Warning: {calls} did not throw, but answered with what reads as an error:\n  {}",
                list(&|quote| format!("{} for {}", quoted(quote), quote.arguments), "\n  ")
            ),
            Topic::Mismatch => format!("Warning: {calls} {}.", list(&|quote| quote.text.clone(), ", or ")),
            Topic::Text => format!("{calls} also said, beside the value: {}", list(&quoted, ", ")),
            Topic::Media if self.has_more => format!(
                "{calls} also gave images or files beside the value. Not all are attached; `mcp.callRaw` \
                 (`call_raw`) gives them to the script."
            ),
            Topic::Media => format!("{calls} also gave images or files beside the value. They are attached."),
        }
    }
}

pub(crate) fn reads_as_a_failure(result: &Value) -> bool {
    super::result::first_text(result).is_ok_and(|payload| failure::reported_in(payload.text()).is_some())
}
