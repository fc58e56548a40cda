//! Servers that other people wrote, as `tests/install-tools.sh` installs them.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{BINARY, Background, Project, Ran, Server, assert_has, eventually, skipped, tool};

/// Like `tool`, for what the system's package manager installs.
fn system_program(name: &str) -> Option<PathBuf> {
    let found = std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|path| path.exists());
    if found.is_none() {
        assert!(std::env::var_os("CI").is_none(), "`{name}` is missing; run tests/install-tools.sh as root");
        skipped(&format!("`{name}` is missing"));
    }
    found
}

#[test]
fn one_script_uses_six_servers() {
    let programs = [
        "node_modules/.bin/mcp-server-filesystem",
        "node_modules/.bin/mcp-server-memory",
        "node_modules/.bin/mcp-server-everything",
        "venv/bin/mcp-server-git",
        "venv/bin/mcp-server-time",
        "venv-legacy/bin/mcp-server-sqlite",
    ];
    let [Some(fs), Some(memory), Some(everything), Some(git), Some(time), Some(sqlite)] = programs.map(tool)
    else {
        return;
    };
    let project = Project::empty();
    project.write("repo/sales.csv", "north,19\nsouth,23\n");
    let commit = "git init -q . && git add . && git -c user.name=test -c user.email=test@example.com commit -qm 'Record the sales'";
    Ran::of(project.program("sh").args(["-c", commit]).current_dir(project.path("repo"))).exits(0);
    let mut servers = json!({
        "fs": {"command": fs, "args": [project.path("repo")]},
        "memory": {"command": memory, "env": {"MEMORY_FILE_PATH": project.path("memory.jsonl")}},
        "everything": {"command": everything},
        "git": {"command": git},
        "time": {"command": time},
        "sqlite": {"command": sqlite, "args": ["--db-path", project.path("sales.db")]},
    });
    for entry in servers.as_object_mut().unwrap().values_mut() {
        // They start all at once, beside the other tests.
        entry["startTimeout"] = 120_000.into();
    }
    project.write("home/config.json", &json!({"mcpServers": servers}).to_string());

    let code = r#"
        const {fs, memory, everything, git, time, sqlite} = servers, repo = mcp.input;
        const [csv, log, clock] = await Promise.all([
            fs.read_text_file({path: `${repo}/sales.csv`}),
            git.git_log({repo_path: repo, max_count: 1}),
            time.convert_time({source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo"}),
            sqlite.create_table({query: "CREATE TABLE sales (region TEXT, amount INTEGER)"}),
        ]);
        const rows = csv.trim().split("\n").map(line => line.split(","));
        for (const [region, amount] of rows) {
            await sqlite.write_query({query: `INSERT INTO sales VALUES ('${region}', ${amount})`});
        }
        const sum = await everything.getSum({a: +rows[0][1], b: +rows[1][1]});
        await memory.create_entities({entities: [{name: "sales", entityType: "report", observations: [sum]}]});
        return {
            commit: log.includes("Record the sales"),
            tokyo: clock.time_difference,
            total: await sqlite.read_query({query: "SELECT SUM(amount) AS total FROM sales"}),
            remembered: (await memory.read_graph({})).entities[0].observations,
        }"#;
    let report = project.run("js", code, &["--input", &json!(project.path("repo")).to_string()]);
    let expected = json!({"commit": true, "tokyo": "+9.0h", "total": "[{'total': 42}]", "remembered": ["The sum of 19 and 23 is 42."]});
    assert_eq!(report["value"], expected, "{report}");
}

#[test]
fn server_everything_works_over_both_http_transports() {
    let Some(program) = tool("node_modules/.bin/mcp-server-everything") else { return };
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let project = Project::empty();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let start = || {
            let mut command = project.program(&program);
            command
                .arg(transport)
                .env("PORT", address.port().to_string())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let upstream = Background(command.spawn().unwrap());
            eventually("it listens", || TcpStream::connect(address).is_ok());
            upstream
        };
        let upstream = start();
        project.write(
            "home/config.json",
            &json!({"mcpServers": {"all": {"url": format!("http://{address}/{path}")}}}).to_string(),
        );
        let mut server = Server::start(project.command(&["serve"]), json!({"elicitation": {}}));
        let sum = "print(await servers.all.get_sum(a=19, b=23))";
        assert_has(&server.execute("python", sum).ok(), "is 42");

        let code = "console.log(JSON.stringify(await mcp.callRaw('all', 'get-annotated-message', {messageType: 'success'})))";
        assert_has(&server.execute("javascript", code).ok(), r#""priority":0.7"#);

        let code = "await servers.all.triggerLongRunningOperation({duration: 2, steps: 2}); \
                    console.log(await servers.all.triggerElicitationRequest({}))";
        let params =
            json!({"name": "execute_code", "arguments": {"code": code}, "_meta": {"progressToken": "p"}});
        let call = server.begin("tools/call", params);
        let question = server.receive(|message| message["method"] == "elicitation/create");
        let answer = json!({"action": "accept", "content": {"name": "a model"}});
        server.send(&json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}));
        assert_has(&server.reply(call).ok(), "Name: a model");
        assert_has(&json!(server.unread).to_string(), "1 of 2");

        drop(upstream);
        let _restarted = start();
        assert_has(&server.execute("python", sum).ok(), "is 42");
    }
}

#[test]
fn server_postgres_queries_a_real_database() {
    let (Some(program), Some(with_cluster)) =
        (tool("node_modules/.bin/mcp-server-postgres"), system_program("pg_virtualenv"))
    else {
        return;
    };
    let url = "postgresql://${PGUSER}:${PGPASSWORD}@${PGHOST}:${PGPORT}/${PGDATABASE}";
    let project = Project::with_config(&json!({"mcpServers": {"db": {"command": program, "args": [url]}}}));
    project.write(
        "setup.sql",
        "CREATE TABLE sales AS SELECT n AS id, n % 7 AS amount FROM generate_series(1, 10000) n",
    );
    project.write(
        "total.py",
        "rows = await servers.db.query(sql='SELECT * FROM sales')\n\
         tables = await mcp.list_resources('db')\n\
         print(len(rows), sum(row['amount'] for row in rows), tables[0]['name'])",
    );
    let session = r#"psql -qf setup.sql && "$0" run total.py >total.txt"#;
    Ran::of(project.program(with_cluster).args(["-t", "sh", "-c", session, BINARY])).exits(0);
    let total: u32 = (1..=10_000).map(|n| n % 7).sum();
    assert_eq!(project.read("total.txt"), format!("10000 {total} \"sales\" database schema\n"));
}

#[test]
fn a_playwright_screenshot_reaches_the_client() {
    let (Some(program), Some(chromium)) =
        (tool("node_modules/.bin/playwright-mcp"), system_program("chromium"))
    else {
        return;
    };
    let args = json!([
        "--executable-path",
        chromium,
        "--headless",
        "--isolated",
        "--no-sandbox",
        "--viewport-size",
        "320x200",
        "--allow-unrestricted-file-access",
    ]);
    let project = Project::with_config(
        &json!({"mcpServers": {"browser": {"command": program, "args": args, "startTimeout": 120_000}}}),
    );
    let page = json!(format!(
        "file://{}",
        project.write("page.html", "<title>Local page</title><h1>Hello</h1>").display()
    ));
    let code = format!(
        "console.log((await servers.browser.browser_navigate({{url: {page}}})).match(/Title: .*/)[0]);
         const blocks = await servers.browser.browser_take_screenshot({{scale: 'css'}});
         mcp.emit(blocks.find(block => block.type === 'image'));"
    );
    let mut server = project.serve(&[]);
    let reply = server.execute("javascript", &code);
    // An orderly end, so that the browser is closed too.
    server.child.stdin.take();
    server.child.wait().unwrap();

    let image =
        reply.content.iter().find(|block| block["type"] == "image").unwrap_or_else(|| panic!("{reply:?}"));
    let png = BASE64_STANDARD.decode(image["data"].as_str().unwrap()).unwrap();
    assert_eq!(png[1..4], *b"PNG");
    assert_eq!(png[16..24], [320_u32, 200].map(u32::to_be_bytes).concat());
    assert_has(&reply.ok(), "Title: Local page");
}
