//! Every route and tool, asked about Bo's things by nobody, by Bo, by Cy and by an admin.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{ANN, BO, CY, execute, with_users};
use crate::compare::endpoint::{Endpoint, Turn};
use crate::http::site::{Answer, Site};
use crate::serve::scene::Scene;

/// In everything of Bo's, and in no request about it.
const SECRET: &str = "marzipan";

/// Each cell has the status, and a `+` if the answer shows the secret.
const ROUTES: &str = "
    route                              nobody own  other admin
    POST /mcp                          401    200  200   200
    GET /mcp                           401    200  404   404
    DELETE /mcp                        401    202  404   404
    POST /execute                      401    200+ 200   200
    GET /tools/search                  401    200+ 200   200
    GET /servers                       401    200  200   200
    POST /servers/{name}/login         401    403  403   400
    DELETE /servers/{name}/login       401    403  403   200
    POST /logins                       401    404  404   404
    GET /me                            401    200  200   200
    GET /runs                          401    200+ 200   200+
    GET /runs/{id}                     401    200+ 404   200+
    DELETE /runs/{id}                  401    200  404   200
    GET /runs/{id}/calls/{number}      401    200+ 404   200+
    GET /runs/{id}/trace               401    200+ 404   200+
    GET /runs/{id}/files/{name}        401    200+ 404   200+
    POST /runs/{id}/approval           401    200  404   200
    GET /approvals                     401    200+ 200   200+
    POST /traditional-mcp              401    200  200   200
    POST /code-execution-mcp           401    200  200   200
    GET /compare/history               401    200+ 200   200
    GET /compare/history.csv           401    200+ 200   200
    GET /compare                       401    200  200   200
    GET /metrics                       401    403  403   200
    POST /sign-in                      404    404  404   404
    GET /.well-known/oauth-protected-resource     404 404 404 404
    GET /.well-known/oauth-protected-resource/mcp 404 404 404 404
";

const TOOLS: &str = "
    tool and thing                     nobody own  other admin
    execute_code session               401    200+ 200   200
    execute_code resume                401    200+ 200   200
    execute_code skill                 401    200+ 200   200
    execute_code output                401    200+ 200   200
    execute_code token                 401    200+ 200   200
    execute_code run                   401    200+ 200   200+
    search_tools skill                 401    200+ 200   200
    get_tool_info skill                401    200+ 200   200
    list_mcp_tools skill               401    200  200   200
    resources/read file                401    200+ 200   200+
";

struct Things {
    site: Site,
    finished: String,
    background: String,
    resume: Value,
    output: String,
    token: Value,
    _kept: (Scene, Endpoint),
}

impl Things {
    fn new() -> Self {
        let scene = Scene::new(with_users(json!({"policy": {"approve": ["up.count"], "mask": ["email"]}})));
        let (model, mut serve) = (Endpoint::start(|_| Turn::Say("so".into())), scene.server());
        serve.envs(model.environment());
        let site = Site::for_users(serve);
        let work = format!(
            "var kept = '{SECRET}'; await servers.up.echo({{kept}}); require('fs').writeFileSync('up', kept);
            await mcp.saveSkill('recipe', 'export default \"{SECRET}\"', '{SECRET}')"
        );
        let finished = site.ask(BO, "POST /execute", json!({"code": work, "session": "main"})).json();
        assert_eq!(finished["ok"], true, "{finished}");
        site.ask(BO, "POST /traditional-mcp", json!({"query": SECRET})).json();
        let cut = mcp(
            &site,
            BO,
            "tools/call",
            call("execute_code", json!({"code": format!("'{SECRET}'.repeat(99999)")})),
        );
        let output = cut.body.split("mcp.output(\\\"").nth(1).unwrap().split('\\').next().unwrap().to_owned();
        let background = site.submit(BO, &format!("'{SECRET}'"));
        site.run_when(BO, &background, "done");
        Self {
            finished: finished["id"].as_str().unwrap().to_owned(),
            resume: execute(&site, BO, &format!("await servers.up.write({{record: '{SECRET}'}}); throw 1"))["resume"].take(),
            token: execute(&site, BO, "(await servers.up.echo({to: 'bo@example.com'})).to")["value"].take(),
            output,
            background,
            site,
            _kept: (scene, model),
        }
    }

    fn ask_route(&self, route: &str, token: &str) -> Answer {
        let (site, mut id) = (&self.site, self.finished.clone());
        if route.contains("approval") || route == "DELETE /runs/{id}" {
            id = site.submit(BO, &format!("await servers.up.count({{note: '{SECRET}'}})"));
            site.run_when(BO, &id, "waiting");
        }
        let body = match route {
            "POST /mcp" => return mcp(site, token, "tools/list", json!({})),
            "GET /mcp" | "DELETE /mcp" => return self.ask_mcp_session(route, token),
            "POST /execute" => json!({"code": "kept", "session": "main"}),
            "POST /runs/{id}/approval" => {
                json!({"call": site.run_when(BO, &id, "waiting")["approval"]["call"], "approve": false})
            }
            "POST /logins" => json!({"state": "s"}),
            _ if route.starts_with("POST") => json!({"query": "q"}),
            _ => Value::Null,
        };
        let route = route.replace("{id}", &id).replace("{name}", "up").replace("{number}", "1");
        site.ask(token, &route.replace("/search", "/search?query=recipe"), body)
    }

    /// The stream of a `GET` ends only with its session.
    fn ask_mcp_session(&self, route: &str, token: &str) -> Answer {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let opened = mcp(&self.site, BO, "initialize", hello);
        let (session, bearer) =
            (opened.headers["mcp-session-id"].to_str().unwrap(), format!("Bearer {token}"));
        let headers = [("mcp-session-id", session), ("authorization", bearer.as_str())];
        self.site.head_of(route, &headers)
    }

    fn ask_tool(&self, row: &str, token: &str) -> Answer {
        let (tool, thing) = row.split_once(' ').unwrap();
        let arguments = match (tool, thing) {
            ("resources/read", _) => {
                return mcp(
                    &self.site,
                    token,
                    tool,
                    json!({"uri": format!("wasm-exec://runs/{}/files/up", self.finished)}),
                );
            }
            ("search_tools", _) => json!({"query": "recipe"}),
            ("get_tool_info", _) => json!({"server": "skills", "tool": "recipe"}),
            ("list_mcp_tools", _) => json!({}),
            (_, "session") => json!({"code": "kept", "session": "main"}),
            (_, "resume") => {
                json!({"code": "await servers.up.write({record: 'other'})", "resume": self.resume})
            }
            (_, "skill") => json!({"code": "import recipe from './skills/recipe'; recipe"}),
            (_, "output") => json!({"code": format!("(await mcp.output('{}')).slice(0, 99)", self.output)}),
            (_, "token") => json!({"code": format!(
                "const own = (await servers.up.echo({{to: 'bo@example.com'}})).to; own === {} && 'marzi' + 'pan'", self.token
            )}),
            _ => json!({"run": self.background}),
        };
        mcp(&self.site, token, "tools/call", call(tool, arguments))
    }
}

fn call(tool: &str, arguments: Value) -> Value {
    json!({"name": tool, "arguments": arguments})
}

fn mcp(site: &Site, token: &str, method: &str, params: Value) -> Answer {
    site.ask(token, "POST /mcp", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

fn cells(ask: impl Fn(&str) -> Answer) -> Vec<String> {
    let cell =
        |answer: Answer| format!("{}{}", answer.status, if answer.body.contains(SECRET) { "+" } else { "" });
    ["", BO, CY, ANN].map(|token| cell(ask(token))).into()
}

/// Gives the names of the rows.
#[track_caller]
fn assert_table(table: &str, ask: impl Fn(&str, &str) -> Answer) -> BTreeSet<String> {
    let (mut names, mut wrong) = (BTreeSet::new(), String::new());
    for row in table.trim().lines().skip(1).map(|row| row.split_whitespace().collect::<Vec<_>>()) {
        let name = row[..2].join(" ");
        let found = cells(|token| ask(&name, token));
        if found != row[2..] {
            wrong += &format!("{name}: {found:?}\n");
        }
        names.insert(name);
    }
    assert!(wrong.is_empty(), "{wrong}");
    names
}

#[test]
fn every_route_shows_a_user_only_what_they_may_see() {
    let things = Things::new();
    let listed = assert_table(ROUTES, |route, token| things.ask_route(route, token));
    for (path, operations) in things.site.get("/openapi.json").json()["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            if !listed.contains(&route) {
                assert_eq!(operation["x-access"], "public", "add `{route}` to the table");
                assert_eq!(cells(|token| things.site.ask(token, &route, Value::Null)), ["200"; 4], "{route}");
            }
        }
    }
}

#[test]
fn every_tool_shows_a_user_only_what_they_may_see() {
    let things = Things::new();
    let made = json!({"code": format!("var kept = '{SECRET}'"), "session": "main"});
    mcp(&things.site, BO, "tools/call", call("execute_code", made)).json();
    let listed = assert_table(TOOLS, |row, token| things.ask_tool(row, token));
    for tool in mcp(&things.site, BO, "tools/list", json!({})).json()["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        assert!(listed.iter().any(|row| row.starts_with(name)), "add `{name}` to the table");
    }
}
