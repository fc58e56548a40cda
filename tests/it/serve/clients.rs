//! The official SDKs drive `serve`, on both transports and in both eras, with the real filesystem server behind it.

use serde_json::{Value, json};

use super::asking::approval;
use super::scene::{Scene, assert_all, stdout_of};
use super::wire::{NEW, OLD, text};
use crate::http::site::Site;
use crate::support::{repo, tool};

const TYPESCRIPT: &str = r#"
const csv: string = await servers.fs.read_text_file({ path: "DATA/sales.csv" });
const totals: Record<string, number> = {};
for (const [, region, revenue] of csv.trim().split("\n").slice(1).map((row) => row.split(","))) {
  totals[region] = (totals[region] ?? 0) + Number(revenue);
}
await servers.fs.write_file({ path: "DATA/typescript.json", content: JSON.stringify(totals) });
console.log(`north ${totals.north}`);
"#;

const PYTHON: &str = r#"
import collections, csv, json
totals = collections.Counter()
for row in csv.DictReader((await servers.fs.read_text_file(path="DATA/sales.csv")).splitlines()):
    totals[row["region"]] += int(row["revenue"])
await servers.fs.write_file(path="DATA/python.json", content=json.dumps(totals))
print("north", totals["north"])
"#;

fn drive(interpreter: &str, script: &str, sdk: u8, version: &str) {
    let (Some(interpreter), Some(tools)) = (tool(interpreter), tool("node_modules")) else { return };
    for is_http in [false, true] {
        let scene = Scene::new(json!({}));
        let Some(fs) = scene.filesystem() else { return };
        scene.set_config(
            json!({"fs": fs, "up": scene.upstream(&[])}),
            json!({"policy": {"approve": ["up.write"]}}),
        );
        let execute = |language, code: &str| {
            let code = code.replace("DATA", scene.path("data").to_str().unwrap());
            json!({"name": "execute_code", "arguments": {"code": code, "language": language}})
        };
        let calls = [
            execute("typescript", TYPESCRIPT),
            execute("python", PYTHON),
            execute(
                "javascript",
                "await servers.up.progress({}); await servers.up.write({record: 1}); return servers.up.image({})",
            ),
            execute("typescript", "let a: number = 1;\nthrow new Error('boom')"),
            json!({"name": "search_tools", "arguments": {"query": "read a text file"}}),
        ];
        let mut plan =
            json!({"tools": tools, "sdk": sdk, "version": version, "calls": calls, "answers": [approval()]});
        let site = is_http.then(|| Site::open(scene.server()));
        match &site {
            Some(site) => plan["url"] = site.url("/mcp").into(),
            None => plan["command"] = json!([env!("CARGO_BIN_EXE_wasm-exec"), "serve"]),
        }
        let seen = stdout_of(scene.program(&interpreter).arg(repo(script)).arg(plan.to_string()));
        let seen: Value = seen.parse().unwrap();

        assert!(sdk == 1 || seen["version"] == version, "{seen}");
        assert_eq!(seen["tools"].as_array().unwrap().len(), 4);
        let results = seen["results"].as_array().unwrap();
        for (result, language) in results.iter().zip(["typescript", "python"]) {
            assert_eq!(text(result), "north 12505000");
            let report = std::fs::read_to_string(scene.path(&format!("data/{language}.json"))).unwrap();
            let totals =
                json!({"east": 12_497_500, "south": 12_500_000, "west": 12_502_500, "north": 12_505_000});
            assert_eq!(report.parse::<Value>().unwrap(), totals);
        }
        assert_all(&results[2].to_string(), &[r#""type":"image""#]);
        assert_all(&format!("{}{}", seen["questions"], seen["progress"]), &["up.write", "step 1"]);
        assert_eq!(scene.writes(), [1]);
        assert_eq!(results[3]["isError"], true);
        assert_all(&text(&results[3]), &["boom", "2 | throw new Error"]);
        assert_all(&text(&results[4]), &["fs.read_text_file"]);
    }
}

#[test]
fn typescript_sdk_1() {
    drive("node/bin/node", "tests/clients/client.mjs", 1, OLD);
}

#[test]
fn typescript_sdk_2_with_a_handshake() {
    drive("node/bin/node", "tests/clients/client.mjs", 2, OLD);
}

#[test]
fn typescript_sdk_2_without_one() {
    drive("node/bin/node", "tests/clients/client.mjs", 2, NEW);
}

#[test]
fn python_sdk_with_a_handshake() {
    drive("venv/bin/python", "tests/clients/client.py", 2, OLD);
}

#[test]
fn python_sdk_without_one() {
    drive("venv/bin/python", "tests/clients/client.py", 2, NEW);
}
