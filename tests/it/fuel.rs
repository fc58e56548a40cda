//! Guards speed with fuel, which a busy machine cannot move. The budgets are in `tests/fuel.toml`.
//!
//! After a deliberate change to an engine: `UPDATE_FUEL=1 cargo test --test it fuel`.

use std::fs;

use serde::Deserialize;
use serde_json::json;

use crate::support::{Project, repo};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// Without it, the case is the workload of its name.
    code: Option<String>,
    /// Replaces the workload's size with a smaller one.
    shrink: Option<(String, String)>,
    stdout: String,
    fuel: u64,
}

#[test]
fn scripts_stay_within_their_fuel_budgets() {
    let (project, path) = (Project::new(json!({})), repo("tests/fuel.toml"));
    let text = fs::read_to_string(&path).unwrap();
    let cases: toml::Table = text.parse().unwrap();
    for file in repo("benches/workloads").read_dir().unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        assert!(
            cases.contains_key(&name) || ![".js", ".py"].iter().any(|end| name.ends_with(end)),
            "{name} has no budget"
        );
    }

    let (mut burnt, mut faults) = (Vec::new(), Vec::new());
    for (name, case) in cases {
        let case: Case = case.try_into().unwrap();
        let fuel = burn(&project, &name, &case);
        // A budget with too much room would let a gain be lost again unnoticed.
        if !(case.fuel / 4 * 3..=case.fuel).contains(&fuel) {
            faults.push(format!("{name} burnt {fuel}, and its budget is {}", case.fuel));
        }
        burnt.push(fuel);
    }
    if std::env::var_os("UPDATE_FUEL").is_some() {
        return fs::write(path, with_budgets(&text, burnt)).unwrap();
    }
    assert!(
        faults.is_empty(),
        "{}\nIf that is meant: UPDATE_FUEL=1 cargo test --test it fuel",
        faults.join("\n")
    );
}

fn burn(project: &Project, name: &str, case: &Case) -> u64 {
    let workload = || fs::read_to_string(repo("benches/workloads").join(name)).unwrap();
    let mut code = case.code.clone().unwrap_or_else(workload);
    if let Some((full, small)) = &case.shrink {
        code = code.replace(full, small);
    }
    project.write(name, &code);
    let report = project.cli(&["run", "--json", "--deterministic", name]).exits(0).json();
    assert_eq!(report["stdout"].as_str().unwrap().trim_end(), case.stdout, "{name}");
    report["usage"]["fuel"].as_u64().unwrap()
}

/// Sets each budget, in order, a tenth above what was burnt.
fn with_budgets(text: &str, burnt: Vec<u64>) -> String {
    let mut budgets = burnt.into_iter().map(|fuel| (fuel + fuel / 10).next_multiple_of(1000));
    let update = |line: &str| match line.starts_with("fuel = ") {
        true => format!("fuel = {}\n", budgets.next().unwrap()),
        false => format!("{line}\n"),
    };
    text.lines().map(update).collect()
}
