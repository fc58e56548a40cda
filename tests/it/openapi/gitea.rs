//! A real API: Gitea, by the Swagger document that it serves.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Background, Project, Ran, assert_has, eventually, free_port, repo, resume_id, tool};

#[test]
fn a_script_pages_writes_resumes_and_replays() {
    let Some(gitea) = tool("gitea/bin/gitea") else { return };
    let project = Project::empty();
    let port = free_port().to_string();
    let start = repo("fixtures/upstream/gitea.sh");
    let token = Ran::of(project.program(&start).arg("prepare").arg(&gitea).arg(&port)).exits(0).stdout;
    let running =
        Background(project.program(&start).arg("serve").arg(&gitea).stdout(Stdio::null()).spawn().unwrap());
    let entry = json!({"openapi": format!("http://127.0.0.1:{port}/swagger.v1.json"), "headers": {"Authorization": format!("token {}", token.trim())}});
    project.write("home/config.json", &json!({"mcpServers": {"gitea": entry}}).to_string());
    eventually("Gitea answers", || project.run("js", "await servers.gitea.getVersion()", &[])["ok"] == true);

    let seed = std::fs::read_to_string(repo("benches/tasks/gitea-seed.js")).unwrap();
    assert_eq!(project.run("js", &seed, &["--input", "12"])["error"], json!(null));
    let task = std::fs::read_to_string(repo("benches/tasks/gitea-triage.js")).unwrap();
    let mut server = project.serve(&["--record", "traces"]);
    let broken = task.replace(
        "const { number } = issue;",
        "const number = closed.length < 2 ? issue.number : issue.id.of.it;",
    );
    let failed = server.execute("javascript", &broken).error();
    assert_has(&failed, "TypeError");
    let resumed = server.call("execute_code", json!({"code": task, "resume": resume_id(&failed)})).ok();
    assert_has(&resumed, "closed 4 of 12");
    let comments = "(await servers.gitea.issueGetRepoComments({owner: 'owner', repo: 'shop'})).length";
    assert_eq!(project.run("js", comments, &[])["value"], 4);

    drop(running);
    for trace in std::fs::read_dir(project.path("traces")).unwrap() {
        let replayed = project.cli(&["replay", "--json", trace.unwrap().path().to_str().unwrap()]).json();
        assert_ne!(replayed["error"]["kind"], "divergence", "{replayed}");
    }
}
