//! CPython with numpy and pandas keeps the promises that the other engines do.

use serde_json::{Value, json};

use super::published::add;
use crate::support::{Ledger, Project, Ran, assert_has, repo, resume_id, tool};

fn on_cpython() -> Project {
    Project::new(json!({"python": "cpython"}))
}

#[test]
fn adding_pandas_is_the_one_step_and_needs_no_installer() {
    let project = Project::empty();
    let missing = project.run("python", "import pandas", &[]);
    assert_has(&missing["error"].to_string(), "`wasm-exec packages add --python pandas`");
    Ran::of(project.command(&["packages", "add", "--python", "pandas"]).env("PATH", "")).exits(0);

    let report = project.run(
        "python",
        "import pandas as pd\npd.DataFrame({'n': [1, None]})",
        &["--record", "trace.jsonl"],
    );
    assert_eq!(report["value"].to_string(), r#"[{"n":1.0},{"n":null}]"#);
    assert_has(project.json_lines("trace.jsonl")[0]["engine"].as_str().unwrap(), "cpython-");
    let tools = project.serve(&[]).request("tools/list", json!({}));
    assert_has(tools["result"]["tools"][0]["description"].as_str().unwrap(), "numpy, pandas, matplotlib");

    // The trace names its engine, so the config does not have to.
    project.cli(&["packages", "remove", "pandas"]).exits(0);
    assert_eq!(project.cli(&["replay", "--json", "trace.jsonl"]).exits(0).json()["notes"], Value::Null);
}

/// The `.out` is what native CPython prints, by `sales_natively.py`.
#[test]
fn a_real_servers_rows_become_a_report_that_replays() {
    let [Some(server), Some(python)] = ["venv-legacy/bin/mcp-server-sqlite", "venv/bin/python"].map(tool)
    else {
        return;
    };
    let (project, folder) = (Project::empty(), repo("fixtures/packages"));
    Ran::of(project.program(&python).arg(folder.join("sales_natively.py")).args(["make", "sales.db"]))
        .exits(0);
    let entry =
        json!({"command": server, "args": ["--db-path", project.path("sales.db")], "startTimeout": 120_000});
    project.write("home/config.json", &json!({"mcpServers": {"db": entry}}).to_string());
    let Some(added) = add(&project, "--python", &["pandas", "openpyxl==3.1.5"]) else { return };
    added.exits(0);

    let script = folder.join("sales_report.py");
    let ran =
        project.cli(&["run", script.to_str().unwrap(), "--out", "out", "--record", "trace.jsonl"]).exits(0);
    assert_eq!(ran.stdout, std::fs::read_to_string(folder.join("sales_report.out")).unwrap());
    assert!(std::fs::read(project.path("out/sales.png")).unwrap().starts_with(b"\x89PNG"));
    let read = "import openpyxl; print(openpyxl.load_workbook('out/sales.xlsx')['Categories']['D2'].value)";
    assert_eq!(Ran::of(project.program(&python).args(["-c", read])).exits(0).stdout, "7652610.96\n");
    assert_eq!(project.cli(&["replay", "--json", "trace.jsonl"]).exits(0).json()["notes"], Value::Null);
}

#[test]
fn each_run_is_fresh_and_has_its_own_random_numbers() {
    let project = on_cpython();
    let mut server = project.serve(&[]);
    let code = "
import numpy as np, pandas as pd
assert not hasattr(pd, 'mark') and pd.options.display.max_rows == 60
pd.mark, pd.options.display.max_rows = 1, 3
print(np.random.rand(), np.random.default_rng().random(), pd.Series(range(1000)).sample(3).tolist(), sep='\\n')";
    let [first, second] = [(); 2].map(|()| server.execute("python", code).ok());
    assert_eq!(first.lines().zip(second.lines()).filter(|(one, other)| one != other).count(), 3, "{first}");
}

#[test]
fn limits_hold_inside_machine_code() {
    let project = on_cpython();
    for (code, flags, kind) in [
        ("a = np.ones((2000, 2000))\na @ a", ["--fuel", "2000000000"], "fuel"),
        ("a = np.ones((2000, 2000))\nwhile True: a @ a", ["--timeout", "2s"], "timeout"),
        ("try: np.ones(10**8)\nexcept MemoryError: pass", ["--memory", "400MiB"], "memory"),
    ] {
        let report = project.run("python", &format!("import numpy as np\n{code}"), &flags);
        assert_eq!(report["error"]["kind"], kind, "{report}");
    }
}

#[test]
fn a_session_keeps_its_frames_over_a_restart_and_stays_with_its_engine() {
    let project = on_cpython();
    let execute = |code| {
        project.serve(&[]).call("execute_code", json!({"language": "python", "session": "s", "code": code}))
    };
    let made =
        "import numpy as np, pandas as pd\nframe = pd.DataFrame(np.random.rand(3, 2))\nframe.sum().sum()";
    let total = execute(made).ok();
    assert_eq!(execute("frame.sum().sum()").ok(), total.lines().next().unwrap());
    project.configure(json!({}));
    assert_has(&execute("frame").error(), "engine");
}

#[test]
fn a_chart_that_ends_a_script_is_shown_and_the_next_starts_afresh() {
    let project = on_cpython();
    let mut server = project.serve(&[]);
    for code in ["pd.Series([1]).plot()", "plt.bar(['a'], [1])", "plt.plot([1])", "plt.title('a')"] {
        let code =
            format!("import pandas as pd, matplotlib.pyplot as plt\nassert not plt.get_fignums()\n{code}");
        let arguments = json!({"language": "python", "session": "s", "code": code});
        let reply = server.request("tools/call", json!({"name": "execute_code", "arguments": arguments}));
        assert_has(&reply["result"]["content"].to_string(), "image/png");
    }
}

#[test]
fn a_resumed_run_repeats_no_write() {
    let ledger = Ledger::new(json!({"python": "cpython"}));
    let mut server = ledger.0.serve(&[]);
    let code = "
import numpy as np
for index, amount in enumerate(np.random.randint(10**12, size=3)):
    assert index < LIMIT
    await servers.up.pay(key=amount)";
    let failed = server.execute("python", &code.replace("LIMIT", "2")).error();
    let retry =
        json!({"language": "python", "code": code.replace("LIMIT", "3"), "resume": resume_id(&failed)});
    server.call("execute_code", retry).ok();
    assert_eq!(ledger.effects().len(), 3);
}
