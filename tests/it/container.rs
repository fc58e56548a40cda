//! As the first process of a container.
#![cfg(target_os = "linux")]

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{BINARY, Project, Ran, Server, assert_has, eventually, skipped, test_upstream};

fn as_first_process(project: &Project, args: &[&str]) -> Option<Command> {
    let unshare = |program: &str| {
        let mut command = project.program("unshare");
        command.args(["--map-root-user", "--pid", "--fork", "--kill-child", program]);
        command
    };
    if !unshare("true").output().is_ok_and(|output| output.status.success()) {
        skipped("`unshare` cannot make a namespace of processes here");
        return None;
    }
    let mut command = unshare(BINARY);
    command.args(args);
    Some(command)
}

/// Zombies too.
fn children(parent: u32) -> Vec<u32> {
    let listed = Ran::of(Command::new("ps").args(["-o", "pid=", "--ppid", &parent.to_string()])).stdout;
    listed.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

#[test]
fn orphans_are_collected_and_a_servers_own_status_is_still_told() {
    let mut upstream = test_upstream();
    upstream["args"].as_array_mut().unwrap().push("--child".into());
    let project = Project::with_config(&json!({"mcpServers": {"test": upstream}}));
    let Some(command) = as_first_process(&project, &["serve"]) else { return };
    let mut server = Server::start(command, json!({}));
    let first = children(server.child.id())[0];

    // Each death leaves the upstream's own child to the first process.
    for _ in 0..2 {
        assert_has(&server.execute("javascript", "await mcp.call('test', 'die', {})").error(), "SIGKILL");
    }
    eventually("no orphan is left", || children(first).len() == 1);

    kill_process(Pid::from_raw(first.cast_signed()).unwrap(), Signal::TERM).unwrap();
    eventually("it has stopped", || server.child.try_wait().unwrap().is_some());
}

#[test]
fn the_exit_code_is_the_commands() {
    let project = Project::empty();
    let Some(mut command) = as_first_process(&project, &["run", "--fuel", "1000", "-e", "for (;;);"]) else {
        return;
    };
    assert_has(&Ran::of(&mut command).exits(124).stderr, "fuel");
}
