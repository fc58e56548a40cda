//! Random scripts, faults, edits and chains of resumes, against a server that counts effects.
//!
//! The client plays a model that checks what it is asked to and says the truth. No effect may happen
//! twice, every history must get to its end, and a run that succeeds has made each write once.
//! `HISTORIES=20000` runs more of them, and `FIRST_HISTORY` chooses the first seed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Ledger, Server, eventually, resume_id};

const TRIES_WITH_TROUBLE: usize = 4;
const MAX_TRIES: usize = 100;

#[derive(Clone)]
struct Step {
    code: String,
    keys: Vec<u64>,
}

struct History<'a> {
    random: Rng,
    ledger: &'a Ledger,
    server: &'a mut Server,
    tally: &'a mut BTreeMap<&'static str, usize>,
    steps: Vec<Step>,
    last_key: u64,
    in_session: bool,
    /// What was sent and what came back, for a failure's message.
    transcript: String,
}

#[test]
fn no_history_makes_a_write_twice_or_loses_one() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |number| number.parse::<u64>().unwrap());
    let (first, count) = (setting("FIRST_HISTORY", 0), setting("HISTORIES", 120));
    let ledger =
        Ledger::new(json!({"limits": {"fuel": 100_000_000, "callTimeout": "250ms", "maxInFlight": 3}}));
    let (mut server, mut tally) = (ledger.0.serve(&[]), BTreeMap::new());
    for seed in first..first + count {
        let mut random = Rng::with_seed(seed);
        let (in_session, transcript) = (random.bool(), format!("history {seed}"));
        let (server, tally) = (&mut server, &mut tally);
        History {
            random,
            ledger: &ledger,
            server,
            tally,
            steps: Vec::new(),
            last_key: 0,
            in_session,
            transcript,
        }
        .play();
    }
    eprintln!("{count} histories: {tally:?}");
    if count >= 120 {
        for kind in [
            "throw",
            "limit",
            "stall",
            "silence",
            "crash",
            "rejection",
            "exception",
            "gateway",
            "kill",
            "edit",
            "refusal",
            "done",
            "notDone",
        ] {
            assert!(tally.contains_key(kind), "no history had a {kind}");
        }
    }
}

impl History<'_> {
    fn play(mut self) {
        self.ledger.0.write("effects", "");
        self.steps = (0..self.random.usize(2..7)).map(|_| self.random_step()).collect();
        if self.in_session {
            self.server
                .call("execute_code", json!({"session": "s", "reset": true, "code": "const rows = []"}))
                .ok();
        }
        let (mut id, mut verdicts) = (None, json!({}));
        for number in 0..MAX_TRIES {
            let has_trouble = number < TRIES_WITH_TROUBLE && self.random.u8(..5) > 0;
            if has_trouble && number > 0 && self.random.bool() {
                self.edit();
            }
            let mut arguments = verdicts;
            let code = self.script(has_trouble);
            (arguments["code"], arguments["resume"]) = (code.into(), json!(id));
            if self.in_session {
                arguments["session"] = "s".into();
            }
            let (has_succeeded, text) = self.send(arguments);
            let mut effects = self.settled_effects();
            effects.sort_unstable();
            assert!(
                effects.windows(2).all(|pair| pair[0] != pair[1]),
                "twice: {effects:?}\n{}",
                self.transcript
            );
            if has_succeeded {
                let keys: Vec<_> = (1..=self.last_key).collect();
                assert_eq!(effects, keys, "{}", self.transcript);
                assert!(text.starts_with(&json!(keys).to_string()), "wrong rows\n{}", self.transcript);
                return;
            }
            id = resume_id(&text).or(id);
            assert!(id.is_some() || effects.is_empty(), "no way to resume\n{}", self.transcript);
            verdicts = self.verdicts(&text, &effects);
        }
        panic!("it never ended\n{}", self.transcript);
    }

    fn random_step(&mut self) -> Step {
        let first_key = self.last_key + 1;
        let code = match self.random.u8(..8) {
            0 => "seen = await servers.up.look({});".to_owned(),
            1 => "await new Promise((done) => setTimeout(done, 1));".to_owned(),
            2 => format!("await Promise.all([{}]);", self.writes(5)),
            3 => format!(
                "failed ||= (await Promise.allSettled([{}])).some((one) => one.reason);",
                self.writes(5)
            ),
            4 => format!("try {{ await {} }} catch {{ failed = true }}", self.writes(1)),
            _ => format!("await {};", self.writes(1)),
        };
        Step { code, keys: (first_key..=self.last_key).collect() }
    }

    fn writes(&mut self, at_most: usize) -> String {
        let writes = (0..self.random.usize(1..=at_most)).map(|_| {
            self.last_key += 1;
            let tool = ["pay", "pay", "note"][self.random.usize(..3)];
            let salts =
                ["0", "Math.random()", "Date.now()", "performance.now()", "crypto.randomUUID()", "seen"];
            format!(
                "servers.up.{tool}({{key: {}, salt: {}}})",
                self.last_key,
                salts[self.random.usize(..salts.len())]
            )
        });
        writes.collect::<Vec<_>>().join(", ")
    }

    fn edit(&mut self) {
        self.count("edit");
        let (here, there) = (self.random.usize(..self.steps.len()), self.random.usize(..self.steps.len()));
        let step = match self.random.u8(..4) {
            0 => return self.steps.swap(here, there),
            1 => {
                Step { code: "Math.random(); Date.now(); crypto.randomUUID();".to_owned(), keys: Vec::new() }
            }
            _ => self.random_step(),
        };
        self.steps.insert(here, step);
    }

    /// Plans a fault too, if it is to have trouble.
    fn script(&mut self, has_trouble: bool) -> String {
        let mut lines: Vec<_> =
            self.steps.iter().map(|step| format!("{} rows.push(...{:?});", step.code, step.keys)).collect();
        std::fs::remove_file(self.ledger.0.path("fault")).ok();
        if has_trouble {
            let faults =
                ["throw", "throw", "limit", "stall", "crash", "rejection", "exception", "gateway", "kill"];
            let fault =
                if self.random.u8(..50) == 0 { "silence" } else { faults[self.random.usize(..faults.len())] };
            let (line, write) =
                (self.random.usize(..=lines.len()), self.random.usize(..=self.last_key as usize / 2));
            self.count(fault);
            match fault {
                "throw" => lines.insert(line, "throw new Error('bug');".to_owned()),
                "limit" => lines.insert(line, "for (;;);".to_owned()),
                _ => self.ledger.plan(write, fault, fault != "rejection" && self.random.bool()),
            }
        }
        let rows = if self.in_session { "" } else { "const rows = [];" };
        // The first read makes every failure one that can be resumed.
        format!(
            "{rows} let failed = false, seen = await servers.up.look({{}});\n{}\nif (failed) throw new Error('some failed'); rows.toSorted((a, b) => a - b)",
            lines.join("\n")
        )
    }

    /// Whether it succeeded, and the text that tells of it: its reply, or else a later one.
    fn send(&mut self, arguments: Value) -> (bool, String) {
        self.count("try");
        self.transcript += &format!(
            "\n\n> {arguments} {}",
            std::fs::read_to_string(self.ledger.0.path("fault")).unwrap_or_default()
        );
        self.server.unread.clear();
        let id = self.server.begin(
            "tools/call",
            json!({"name": "execute_code", "arguments": arguments, "_meta": {"progressToken": 1}}),
        );
        let is_stalled = |message: &Value| message["params"]["message"] == "1";
        let mut reply =
            self.server.receive_unless_ended(|message| message["id"] == id || is_stalled(message));
        let mut note = String::new();
        match &reply {
            None => {
                self.restart();
                note = self.server.execute("javascript", "1").ok();
            }
            Some(message) if is_stalled(message) => {
                self.server.cancel(id);
                eventually("the cancelled run is told of", || {
                    note = self.server.execute("javascript", "1").ok();
                    reply = self.server.unread.iter().find(|message| message["id"] == id).cloned();
                    reply.is_some() || note.contains("Note:")
                });
            }
            Some(_) => {}
        }
        let result = &reply.unwrap_or_default()["result"];
        let text = result["content"][0]["text"].as_str().map_or(note, str::to_owned);
        self.transcript += &format!("\n< {text}");
        (result["isError"] == false, text)
    }

    /// The server takes its requests in order, so once it has answered a read it has done all it will.
    fn settled_effects(&mut self) -> Vec<u64> {
        eventually("the server answers", || {
            let id = self.server.begin_call("execute_code", json!({"code": "await servers.up.look({})"}));
            let reply = self.server.receive_unless_ended(|message| message["id"] == id);
            // A write that the run had given up on can still meet its fault.
            if reply.is_none() {
                self.restart();
            }
            reply.is_some_and(|reply| reply["result"]["isError"] == false)
        });
        self.ledger.effects().iter().map(|key| key.as_u64().unwrap()).collect()
    }

    fn verdicts(&mut self, text: &str, effects: &[u64]) -> Value {
        static ASKED: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let unsettled = r#"(?m)^ +(\d+): up\.\w+\(\{"key":(\d+)"#;
            let refused = r#"(?ms)stopped at call (\d+), to `\S+`, which was not sent.*?^[ +] +"key": (\d+)"#;
            [unsettled, refused, r"If they were not.*notDone: \[(.*)\]"]
                .map(|pattern| Regex::new(pattern).unwrap())
        });
        let (mut done, mut not_done) = (Vec::new(), Vec::new());
        for found in ASKED[..2].iter().flat_map(|asked| asked.captures_iter(text)) {
            let (number, key) = (found[1].parse::<u64>().unwrap(), found[2].parse().unwrap());
            if effects.contains(&key) { &mut done } else { &mut not_done }.push(number);
        }
        // These scripts never retry a write themselves.
        if let Some(found) = ASKED[2].captures(text) {
            not_done.extend(found[1].split(", ").map(|number| number.parse::<u64>().unwrap()));
        }
        for (kind, happened) in [
            ("refusal", text.contains("stopped at call")),
            ("done", !done.is_empty()),
            ("notDone", !not_done.is_empty()),
        ] {
            if happened {
                self.count(kind);
            }
        }
        json!({"done": done, "notDone": not_done})
    }

    fn restart(&mut self) {
        self.server.child.wait().unwrap();
        *self.server = self.ledger.0.serve(&[]);
    }

    fn count(&mut self, kind: &'static str) {
        *self.tally.entry(kind).or_default() += 1;
    }
}
