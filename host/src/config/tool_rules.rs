//! An entry's `toolRules`: which of its tools are denied, and for which a person is asked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use wildmatch::WildMatch;

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Verdict {
    Allow,
    AskUnlessReadOnly,
    Ask,
    Deny,
}

/// Globs of tools, of which the last that matches decides.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RuleList(Vec<(String, Verdict)>);

/// Lists that all apply. The strictest verdict wins, so adding a list never widens access.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct ToolRules(Vec<RuleList>);

impl ToolRules {
    /// One object of rules, or a list of them.
    pub(super) fn parse(value: &Value) -> Option<Self> {
        let mut rules = Self::default();
        for object in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let mut list = RuleList::default();
            for (glob, verdict) in object.as_object()? {
                list.push(glob, Verdict::deserialize(verdict).ok()?);
            }
            rules.add(list);
        }
        Some(rules)
    }

    pub fn add(&mut self, list: RuleList) {
        if !list.0.is_empty() && !self.0.contains(&list) {
            self.0.push(list);
        }
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|list| self.add(list));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn verdict(&self, tool: &str) -> Verdict {
        self.0.iter().map(|list| list.verdict(tool)).max().unwrap_or(Verdict::Allow)
    }

    pub fn asks_for(&self, tool: &str, is_read_only: bool) -> bool {
        match self.verdict(tool) {
            Verdict::Allow => false,
            Verdict::AskUnlessReadOnly => !is_read_only,
            Verdict::Ask | Verdict::Deny => true,
        }
    }
}

impl RuleList {
    pub fn for_all(verdict: Verdict) -> Self {
        let mut list = Self::default();
        list.push("*", verdict);
        list
    }

    /// Rules that can no longer decide anything are dropped.
    pub fn push(&mut self, glob: &str, verdict: Verdict) {
        let glob = glob.trim();
        self.0.retain(|(earlier, _)| earlier != glob && !matches_everything(glob));
        if verdict != Verdict::Allow || !self.0.is_empty() {
            self.0.push((glob.to_owned(), verdict));
        }
    }

    /// Adds a rule over a client's full names, in which this server's tools start with `prefix`.
    pub fn push_qualified(&mut self, glob: &str, prefix: &str, verdict: Verdict) {
        for tools in remainders(glob.trim(), prefix, verdict) {
            self.push(tools, verdict);
        }
    }

    pub fn verdict(&self, tool: &str) -> Verdict {
        let applies = |(glob, verdict): &&(String, Verdict)| {
            let spell = |text: &str| text.chars().map(|c| spelling(c, *verdict)).collect::<String>();
            WildMatch::new(&spell(glob)).matches(&spell(tool))
        };
        self.0.iter().rev().find(applies).map_or(Verdict::Allow, |(_, verdict)| *verdict)
    }
}

pub(crate) fn matches_everything(glob: &str) -> bool {
    !glob.is_empty() && glob.chars().all(|c| c == '*')
}

/// A name as clients show it to a model, and as their rules spell it.
pub(crate) fn sanitised(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Clients rewrite punctuation, and some ignore case. A restriction holds under any of those
/// spellings, and a permission only under its own.
fn spelling(c: char, verdict: Verdict) -> char {
    match c {
        _ if verdict == Verdict::Allow => c,
        '*' | '?' | '-' => c,
        _ if c.is_ascii_alphanumeric() => c.to_ascii_lowercase(),
        _ => '_',
    }
}

/// The globs that the rest of a name must match, once `glob` has matched its `prefix`.
pub(crate) fn remainders<'a>(glob: &'a str, prefix: &str, verdict: Verdict) -> Vec<&'a str> {
    let mut states = std::collections::BTreeSet::from([glob]);
    for wanted in prefix.chars() {
        let fits = |c: char| c == '?' || spelling(c, verdict) == spelling(wanted, verdict);
        let step = |state: &'a str| {
            [state.starts_with('*').then_some(state), state.trim_start_matches('*').strip_prefix(fits)]
        };
        states = states.into_iter().flat_map(step).flatten().collect();
    }
    states.into_iter().filter(|state| !state.is_empty()).collect()
}

impl Serialize for RuleList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(glob, verdict)| (glob, verdict)))
    }
}

impl Serialize for ToolRules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [only] => only.serialize(serializer),
            lists => lists.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Verdict::*;
    use super::*;

    #[test]
    fn the_last_rule_of_a_list_decides_and_the_strictest_list_wins() {
        let written =
            json!([{"*": "ask", "read*": "allow", "read_mail": "deny"}, {"read_web": "askUnlessReadOnly"}]);
        let rules = ToolRules::parse(&written).unwrap();
        let verdicts = ["write", "read", "read_mail", "read_web"].map(|tool| rules.verdict(tool));
        assert_eq!(verdicts, [Ask, Allow, Deny, AskUnlessReadOnly]);
        assert_eq!(json!(rules), written);
        assert!(ToolRules::parse(&json!({"write": "denied"})).is_none());
    }

    #[test]
    fn only_a_restriction_holds_under_another_spelling() {
        let rules = ToolRules::parse(&json!({"*": "ask", "get_user": "allow", "drop_db": "deny"})).unwrap();
        assert_eq!(["Get.User", "Drop.DB"].map(|tool| rules.verdict(tool)), [Ask, Deny]);
        assert_eq!(remainders("My_Db_drop*", "my.db_", Deny), ["drop*"]);
        assert!(remainders("My_Db_drop*", "my.db_", Allow).is_empty());
    }
}
