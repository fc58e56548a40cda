//! Recording, replaying, and the seeds and clocks that make it possible.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Project, Ran, assert_has, eventually, repo};

const WRITES: &str = "for (const record of [1, 2]) await servers.test.write({record}); console.log('done')";

fn recorded(code: &str) -> Project {
    let project = Project::new(json!({}));
    project.cli(&["run", "-e", code, "--record", "t.jsonl"]).exits(0);
    project
}

fn without_duration(mut report: Value) -> Value {
    report["usage"]["duration_ms"].take();
    report
}

#[test]
fn a_hundred_replays_give_the_same_bytes_and_fuel() {
    for script in ["chance.js", "chance.py"] {
        let (project, elsewhere) = (Project::new(json!({})), Project::empty());
        let script = repo("fixtures/scripts").join(script);
        let live =
            project.cli(&["run", script.to_str().unwrap(), "--json", "--record", "t.jsonl"]).exits(0).json();
        let trace = project.path("t.jsonl");
        // The replays are each other's load.
        std::thread::scope(|threads| {
            for (zone, locale) in
                [("Asia/Tokyo", "ja_JP.UTF-8"), ("America/Lima", "C"), ("UTC", "de_DE"), ("", "")]
            {
                let (elsewhere, trace, live) = (&elsewhere, &trace, &live);
                threads.spawn(move || {
                    for _ in 0..25 {
                        let mut replay = elsewhere.command(&["replay", trace.to_str().unwrap(), "--json"]);
                        let report = Ran::of(replay.env("TZ", zone).env("LANG", locale)).exits(0).json();
                        assert_eq!(report["stdout"], live["stdout"]);
                        assert_eq!(report["usage"]["fuel"], live["usage"]["fuel"]);
                    }
                });
            }
        });
    }
}

#[test]
fn the_seed_decides_the_random_numbers() {
    let project = Project::empty();
    for (language, code) in [
        ("js", "[Math.random(), crypto.randomUUID()]"),
        ("python", "import random, os; [random.random(), os.urandom(8).hex()]"),
    ] {
        let (one, other) = (project.run(language, code, &[]), project.run(language, code, &[]));
        assert!(one["value"][0] != other["value"][0] && one["value"][1] != other["value"][1]);
        assert!(one["seed"].as_u64().unwrap() < 1 << 53);
        let again = || {
            project.run(
                language,
                code,
                &["--seed", &one["seed"].to_string(), "--now", one["now"].as_str().unwrap()],
            )
        };
        assert_eq!(again()["value"][0], one["value"][0]);
        assert_eq!(without_duration(again()), without_duration(again()));
    }
}

/// The first bytes of ChaCha20 with a zero key and nonce, from RFC 8439, appendix A.1.
#[test]
fn the_generator_and_the_tick_are_those_of_the_format() {
    let code = "import os, time; [os.urandom(8).hex(), time.time_ns(), time.time_ns()]";
    let value =
        &Project::empty().run("python", code, &["--seed", "0", "--now", "1970-01-01T00:00:01Z"])["value"];
    assert_eq!(*value, json!(["76b8e0ada0f13d90", 1_000_001_000, 1_000_002_000]));
}

#[test]
fn deterministic_runs_write_the_same_trace() {
    let project = Project::new(json!({}));
    let script = repo("fixtures/scripts/chance.py");
    let [one, other] = ["a.jsonl", "b.jsonl"].map(|trace| {
        project.cli(&["run", script.to_str().unwrap(), "--deterministic", "--record", trace]).exits(0);
        project.read(trace)
    });
    assert_eq!(one, other);
}

#[test]
fn a_servers_hundredth_run_burns_the_fuel_of_its_first() {
    let project = Project::new(json!({"record": "../traces"}));
    let mut server = project.serve(&[]);
    for _ in 0..100 {
        server.execute("python", "print(sorted({str(n) for n in range(50)}))").ok();
    }
    let traces: Vec<_> =
        std::fs::read_dir(project.path("traces")).unwrap().map(|entry| entry.unwrap().path()).collect();
    let fuel = |trace: &std::path::PathBuf| {
        project.json_lines(trace.to_str().unwrap()).pop().unwrap()["fuel"].clone()
    };
    assert_eq!(traces.len(), 100);
    assert!(traces.iter().all(|trace| fuel(trace) == fuel(&traces[0])));
    project.cli(&["replay", traces[99].to_str().unwrap()]).exits(0);
}

#[test]
fn generated_schedules_of_calls_and_timers_replay() {
    let project = Project::new(json!({}));
    let mut random = fastrand::Rng::with_seed(3);
    let js = "
        const pause = ms => new Promise(done => setTimeout(done, ms));
        const steps = {
            call: ms => servers.test.sleep({ms, tag: Math.random()}),
            fail: () => servers.test.fail().catch(e => e.kind),
            timer: pause,
            race: ms => Promise.race([servers.test.sleep({ms}), pause(ms + 1)]),
            spin: ms => { for (let i = 0; i < ms * 5000; i++); },
        };
        await servers.test.echo();
        await Promise.all(mcp.input.map(async (task, n) => {
            for (const [step, ms] of task) console.log(n, await steps[step](ms), performance.now());
        }));";
    let python = "
        import asyncio, random, time
        async def step(kind, ms):
            match kind:
                case 'call': return await servers.test.sleep(ms=ms, tag=random.random())
                case 'fail': await servers.test.fail()
                case 'timer': await asyncio.sleep(ms / 1000)
                case 'race': return await asyncio.wait_for(servers.test.sleep(ms=ms), (ms + 1) / 1000)
                case 'spin': time.sleep(ms / 1000)
        async def task(n, steps):
            for kind, ms in steps:
                try: print(n, await step(kind, ms), time.monotonic())
                except (ToolError, TimeoutError) as error: print(n, type(error))
        await servers.test.echo()
        await asyncio.gather(*(task(n, steps) for n, steps in enumerate(mcp.input)))";
    for round in 0..30 {
        let mut step = || json!([random.choice(["call", "fail", "timer", "race", "spin"]), random.u8(..8)]);
        let schedule: Value = (0..2 + round % 5).map(|_| (0..6).map(|_| step()).collect::<Value>()).collect();
        // Some are cut short, wherever the deadline happens to find them.
        let timeout = if round % 3 == 2 { format!("{}ms", random.u16(60..250)) } else { "5m".into() };
        let (language, code) = [("js", js), ("python", python)][round % 2];
        let live = project.run(
            language,
            code,
            &["--input", &schedule.to_string(), "--timeout", &timeout, "--record", "t.jsonl"],
        );
        assert!(live["ok"] == true || live["error"]["kind"] == "timeout", "{live}");
        let replayed = project.cli(&["replay", "t.jsonl", "--json"]).exits(0).json();
        assert_eq!(without_duration(replayed), without_duration(live), "{schedule}");
    }
}

#[test]
fn a_changed_script_may_reorder_rename_and_print_otherwise() {
    let project = recorded(WRITES);
    project.write(
        "new.py",
        "for record in (2, 1): print(await mcp.call_raw('Test', 'write', {'record': record}) is not None)",
    );
    assert_eq!(project.cli(&["replay", "t.jsonl", "--script", "new.py"]).exits(0).stdout, "True\nTrue\n");
    assert_eq!(project.writes(), [1, 2]);
}

#[test]
fn a_changed_script_diverges_on_a_missing_or_unused_answer() {
    let project = recorded(WRITES);
    project
        .write("other.ts", "for (const record of [1, 3]) await servers.test.write({record}).catch(() => {})");
    let ran = project.cli(&["replay", "t.jsonl", "--script", "other.ts"]).exits(1);
    assert_has(&ran.stderr, "call 2 has no answer in the trace");
    assert_has(&ran.stderr, "-   \"record\": 2\n+   \"record\": 3");
    project.write("fewer.ts", "await servers.test.write({record: 1})");
    assert_has(
        &project.cli(&["replay", "t.jsonl", "--script", "fewer.ts"]).exits(1).stderr,
        "never used 1 answer",
    );
}

#[test]
fn a_damaged_trace_gets_a_clear_message() {
    let project = recorded(WRITES);
    let trace = project.read("t.jsonl");
    let without_end = trace.trim_end().rsplit_once('\n').unwrap().0;
    for (damaged, code, message) in [
        (String::new(), 125, "it is empty"),
        ("hello".into(), 125, "not a whole trace header"),
        (trace[..trace.len() - 20].into(), 125, "truncated in the middle of line 9"),
        (without_end.into(), 125, "no `end` line"),
        (trace.replace("\"version\":2", "\"version\":3"), 125, "format version 3"),
        (trace.replace("\"event\":\"call\"", "\"event\":\"cal\""), 125, "line 4 is not a valid event"),
        (trace.repeat(2), 125, "line 10 is out of place"),
        (trace.replace("{\"record\":2}", "{\"record\":5}"), 1, "call 2 differs from the trace"),
        (trace.replace("\"answer\",\"id\":2", "\"answer\",\"id\":9"), 1, "answers call 9"),
        (trace.replace("\"done\\n\"", "\"gone\\n\""), 1, "stdout differs"),
        (trace.replace("\"end\",\"fuel\":", "\"end\",\"fuel\":1"), 1, "the fuel differs"),
    ] {
        project.write("damaged.jsonl", &damaged);
        assert_has(&project.cli(&["replay", "damaged.jsonl"]).exits(code).stderr, message);
    }
    project.write("windows.jsonl", &format!("\u{feff}{}\r\n", trace.replace('\n', "\r\n")));
    project.cli(&["replay", "windows.jsonl"]).exits(0);
}

#[test]
fn another_engines_trace_is_held_to_its_output_but_not_its_fuel() {
    let project = recorded(WRITES);
    let trace = project
        .read("t.jsonl")
        .replace("quickjs-", "older-")
        .replace("\"end\",\"fuel\":", "\"end\",\"fuel\":1");
    project.write("old.jsonl", &trace);
    assert_has(&project.cli(&["replay", "old.jsonl"]).exits(0).stderr, "another engine version");
    project.write("old.jsonl", &trace.replace("\"done\\n\"", "\"gone\\n\""));
    project.cli(&["replay", "old.jsonl"]).exits(1);
}

/// These files are what users have stored. Never record them again.
#[test]
fn version_1_traces_still_replay() {
    let traces: Vec<_> = std::fs::read_dir(repo("fixtures/traces")).unwrap().collect();
    assert!(traces.len() >= 4);
    for trace in traces {
        Project::empty().cli(&["replay", trace.unwrap().path().to_str().unwrap()]).exits(0);
    }
}

#[test]
fn a_trace_is_private_and_holds_no_credential() {
    let project = Project::new(json!({}));
    std::fs::set_permissions(project.write("t.jsonl", "old"), PermissionsExt::from_mode(0o644)).unwrap();
    project
        .cli(&[
            "run",
            "-e",
            "console.log(await servers.test.env({name: 'API_TOKEN'}))",
            "--record",
            "t.jsonl",
        ])
        .exits(0);
    assert_eq!(project.path("t.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!project.read("t.jsonl").contains("s3cret"));
}

#[test]
fn a_crash_leaves_a_readable_prefix() {
    let project = Project::new(json!({}));
    let code = "await servers.test.write({record: 1}); await servers.test.hang()";
    let mut child = project.command(&["run", "-e", code, "--record", "t.jsonl"]).spawn().unwrap();
    eventually("the second call is written", || {
        std::fs::read_to_string(project.path("t.jsonl"))
            .is_ok_and(|trace| trace.contains("\"call\",\"id\":2"))
    });
    child.kill().unwrap();
    child.wait().unwrap();
    let events: Vec<_> =
        project.json_lines("t.jsonl").into_iter().map(|line| line["event"].clone()).collect();
    assert_eq!(events, ["trace", "script", "ask", "call", "answer", "call"]);
}

#[test]
fn a_run_that_cannot_be_recorded_makes_no_call() {
    let project = Project::new(json!({}));
    assert_has(
        &project.cli(&["run", "-e", WRITES, "--record", "home"]).exits(125).stderr,
        "cannot write the trace",
    );
    assert!(project.writes().is_empty());
}
