//! A running `serve --http`, and a blocking client for it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use reqwest::header::HeaderMap;
use reqwest::{Client, Method};
use serde_json::{Value, json};

use crate::serve::scene::stop;
use crate::support::eventually;

pub struct Site {
    pub child: Child,
    pub address: String,
    log: Arc<Mutex<String>>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Site {
    /// It asks for no token, unless the command has `WASM_EXEC_TOKEN`.
    pub fn open(mut serve: Command) -> Self {
        if !serve.get_envs().any(|(name, value)| name == "WASM_EXEC_TOKEN" && value.is_some()) {
            serve.arg("--no-auth");
        }
        Self::start(serve, 0).0
    }

    /// With the token that the server makes. Gives the sign-in link too.
    pub fn with_own_token(serve: Command) -> (Self, String) {
        let (site, greeting) = Self::start(serve, 1);
        (site, greeting[0].strip_prefix("Sign in to the dashboard: ").unwrap().to_owned())
    }

    /// For a config that has `users` or `oidc`.
    pub fn for_users(serve: Command) -> Self {
        Self::start(serve, 0).0
    }

    fn start(mut serve: Command, greeting_lines: usize) -> (Self, Vec<String>) {
        let mut child = serve.args(["--http", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut lines = lines.inspect(|line| eprintln!("{line}"));
        let address =
            lines.find_map(|line| Some(line.strip_prefix("Listening on http://")?.split(' ').next()?.into()));
        let greeting = lines.by_ref().take(greeting_lines).collect();
        let log = Arc::<Mutex<String>>::default();
        let written = log.clone();
        std::thread::spawn(move || lines.for_each(|line| *written.lock().unwrap() += &format!("{line}\n")));
        (Self { child, address: address.expect("the server to start"), log }, greeting)
    }

    /// What it has printed since its greeting.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A POST if there is a body.
    pub fn send(&self, path: &str, headers: &[(&str, &str)], body: Option<String>) -> Answer {
        self.exchange(if body.is_some() { "POST" } else { "GET" }, path, headers, body, true)
    }

    /// `route` is a method and a path. An empty token is not sent, and neither is a body of `null`.
    pub fn ask(&self, token: &str, route: &str, body: Value) -> Answer {
        let ((method, path), bearer) = (route.split_once(' ').unwrap(), format!("Bearer {token}"));
        let headers = Vec::from_iter((!token.is_empty()).then_some(("authorization", bearer.as_str())));
        self.exchange(method, path, &headers, (!body.is_null()).then(|| body.to_string()), true)
    }

    /// Starts a background run and gives its id.
    #[track_caller]
    pub fn submit(&self, token: &str, code: &str) -> String {
        let answer = self.ask(token, "POST /execute", json!({"code": code, "background": true}));
        assert_eq!(answer.status, 202, "{}", answer.body);
        answer.body.parse::<Value>().unwrap()["id"].as_str().unwrap().to_owned()
    }

    /// A run, once it has this status.
    #[track_caller]
    pub fn run_when(&self, token: &str, id: &str, status: &str) -> Value {
        let look = || self.ask(token, &format!("GET /runs/{id}"), Value::Null).json();
        eventually(&format!("the run is {status}"), || {
            [status, "done"].map(Value::from).contains(&look()["status"])
        });
        let run = look();
        assert_eq!(run["status"], status, "{run}");
        run
    }

    /// Without the body, which may be a stream that stays open.
    pub fn head_of(&self, route: &str, headers: &[(&str, &str)]) -> Answer {
        let (method, path) = route.split_once(' ').unwrap();
        self.exchange(method, path, headers, None, false)
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<String>,
        reads_body: bool,
    ) -> Answer {
        #[expect(
            deprecated,
            reason = "reqwest wants a provider even for plain HTTP, and this is the one built in"
        )]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(std::time::Duration::from_mins(3))
            .build()
            .unwrap();
        let mut request = client.request(method.parse::<Method>().unwrap(), self.url(path));
        let usual = [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        for (name, value) in usual.iter().chain(headers) {
            request = request.header(*name, *value);
        }
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let response = request.body(body.unwrap_or_default()).send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Answer {
                status,
                headers,
                body: if reads_body { response.text().await.unwrap() } else { String::new() },
            }
        })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send(path, &[], None)
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send(path, &[], Some(body.to_string()))
    }

    pub fn execute(&self, code: &str) -> Value {
        self.post("/execute", json!({"code": code})).json()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        stop(&mut self.child);
    }
}

impl Answer {
    /// Of a request that must succeed.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body.parse().unwrap()
    }
}
