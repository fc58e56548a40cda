//! What a JavaScript session makes of top-level declarations and imports.

use serde_json::json;

use crate::support::{Project, Server, assert_has};

fn run(server: &mut Server, code: &str) -> String {
    server.call("execute_code", json!({"session": "s", "language": "typescript", "code": code})).ok()
}

#[test]
fn a_lone_main_is_only_defined() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    run(&mut server, "async function main() { await servers.test.write({record: 1}) }");
    run(&mut server, "await main()");
    assert_eq!(project.writes(), [1]);
}

#[test]
fn unused_imports_are_kept_and_types_are_not() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    run(
        &mut server,
        "import { echo, File } from './servers/test'; import * as path from 'node:path';
         import { PathLike, Nothing } from 'node:fs'; import { Shape } from 'a-package';
         let typed: File | PathLike | Shape",
    );
    assert_eq!(
        run(&mut server, "[typeof echo, path.sep, typeof Nothing, new File([], 'f').name]"),
        r#"["function","/","undefined","f"]"#
    );
}

#[test]
fn a_script_s_own_servers_or_mcp_lasts_for_that_script() {
    let project = Project::new(json!({}));
    let mut server = project.serve(&[]);
    run(&mut server, "0");
    for code in ["const servers = await mcp.listServers()", "const { mcp, kept } = {kept: 1}", "servers = 1"]
    {
        assert_has(&run(&mut server, code), "later scripts see the built-in");
        assert_eq!(
            run(&mut server, "[typeof servers.test.echo, typeof mcp.call]"),
            r#"["function","function"]"#
        );
    }
    assert_eq!(run(&mut server, "kept"), "1");
}
