//! Packages that other people wrote, from the registries that this machine is set up for.

use std::path::Path;

use serde_json::json;

use super::scene::{UV, path_with};
use crate::support::{Project, Ran, assert_has, repo, tool};

/// `None` without the test tools, whose presence also says that a registry can be reached.
pub fn add(project: &Project, flag: &str, specs: &[&str]) -> Option<Ran> {
    let mut command = project.command(&[&["packages", "add", flag], specs].concat());
    Some(Ran::of(command.env("PATH", path_with(UV)?)))
}

fn run_tasks(folder: &str, flag: &str) {
    let (project, folder) = (Project::empty(), repo("fixtures/packages").join(folder));
    let versions = std::fs::read_to_string(folder.join("versions.txt")).unwrap();
    let Some(added) = add(&project, flag, &versions.lines().collect::<Vec<_>>()) else { return };
    added.exits(0);
    run_programs(&project, &folder);
}

/// Each `.out` is what CPython or Node prints for the program beside it.
pub fn run_programs(project: &Project, folder: &Path) {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let outputs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == "out")).collect();
    assert!(outputs.len() >= 4);
    for output in outputs {
        let program = output.with_extension("");
        let ran = project.cli(&["run", "--timezone", "UTC", program.to_str().unwrap()]).exits(0);
        assert_eq!(ran.stdout, std::fs::read_to_string(&output).unwrap(), "{}", program.display());
    }
}

#[test]
fn python_packages_give_what_they_give_on_cpython() {
    run_tasks("python", "--python");
}

#[test]
fn npm_packages_give_what_they_give_on_node() {
    run_tasks("npm", "--npm");
}

#[test]
fn a_package_around_machine_code_is_refused() {
    let project = Project::empty();
    let Some(refused) = add(&project, "--python", &["lxml"]) else { return };
    assert_has(&refused.exits(125).stderr, "the machine code in lxml cannot be loaded");
    assert!(!project.path("home/config.json").exists());
}

#[test]
fn rows_from_a_real_server_become_a_workbook_and_the_run_replays() {
    let [Some(server), Some(python)] =
        ["node_modules/.bin/mcp-server-filesystem", "venv/bin/python"].map(tool)
    else {
        return;
    };
    let project = Project::empty();
    let sales = project.write("data/sales.csv", "region,amount\nnorth,19.5\nsüd,23\n");
    let entry = json!({"command": server, "args": [project.path("data")], "startTimeout": 120_000});
    project.write("home/config.json", &json!({"mcpServers": {"fs": entry}}).to_string());
    let python_code = "
import csv, openpyxl
book = openpyxl.Workbook()
for row in csv.DictReader((await servers.fs.read_text_file(path=mcp.input)).splitlines()):
    book.active.append([row['region'], float(row['amount'])])
book.save('sales.xlsx')";
    let js_code = "
import ExcelJS from 'exceljs';
const book = new ExcelJS.Workbook(), sheet = book.addWorksheet('Sales');
for (const line of (await servers.fs.read_text_file({path: mcp.input})).trim().split('\\n').slice(1))
  sheet.addRow([line.split(',')[0], Number(line.split(',')[1])]);
await book.xlsx.writeFile('sales.xlsx');";
    for (flag, package, language, code) in
        [("--python", "openpyxl", "python", python_code), ("--npm", "exceljs", "js", js_code)]
    {
        let Some(added) = add(&project, flag, &[package]) else { return };
        added.exits(0);
        let flags = ["--input", &json!(sales).to_string(), "--out", language, "--record", "trace.jsonl"];
        assert_eq!(project.run(language, code, &flags)["error"], json!(null));
        let read = format!(
            "import openpyxl; print(list(openpyxl.load_workbook('{language}/sales.xlsx').active.values))"
        );
        let opened = Ran::of(project.program(&python).args(["-X", "utf8", "-c", &read])).exits(0);
        assert_eq!(opened.stdout, "[('north', 19.5), ('süd', 23)]\n");
        project.cli(&["replay", "trace.jsonl"]).exits(0);
    }
}
