//! Puts a tool's writes to a person, resumes a failed run in its session, and replays the result.

use std::sync::{Arc, Mutex};

use wasm_exec::{
    Approval, ApprovalRequest, Caller, Config, Environment, Executor, Functions, Language, Request, Trace,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Invoice {
    id: u32,
}

struct Manager;

#[wasm_exec::async_trait]
impl Caller for Manager {
    async fn approve(&self, asked: &ApprovalRequest<'_>) -> Option<Approval> {
        println!("{}", asked.question);
        Some(Approval::ForRun)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paid = Arc::new(Mutex::new(Vec::new()));
    let bank = Functions::new().tool("pay", "Pays an invoice.", {
        let paid = paid.clone();
        move |invoice: Invoice| {
            paid.lock().unwrap().push(invoice.id);
            async { Ok::<_, String>("paid") }
        }
    });
    let policy = r#"{"wasmExec": {"policy": {"approve": ["bank.pay"]}}}"#;
    let config = Config::from_json_in(policy, &Environment::default())?;
    let executor = Executor::builder().config(config).source("bank", bank).build()?;
    let request =
        |code: &str| Request::new(Language::TypeScript, code).session("billing").caller(Arc::new(Manager));

    executor.run(request("const due = [1, 2, 3]")).await;
    let failed = executor
        .run(request("for (const id of due) { if (id > 2) oops(); await servers.bank.pay({id}) }"))
        .await;
    println!("{}", failed.reply_text());

    let corrected = request("for (const id of due) await servers.bank.pay({id})");
    let report = executor.run(corrected.resume(failed.resume.ok_or("no id")?).keep_trace()).await;
    assert!(report.ok);

    let trace = Trace::parse(&report.trace.ok_or("no trace")?.to_string())?;
    assert!(executor.replay(&trace).await.ok);
    assert_eq!(*paid.lock().unwrap(), [1, 2, 3]);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
