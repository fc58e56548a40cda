//! Prints the median microseconds for a fresh instance and a trivial script, with no protocol around it.
//! `benches/run.py` runs this.

use std::time::Instant;

use wasm_exec::{Config, Executor, Language, Request};

const RUNS: usize = 2000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let executor = Executor::new(Config::default())?;
    for (name, language) in [("javascript", Language::JavaScript), ("python", Language::Python)] {
        let mut times = Vec::with_capacity(RUNS);
        for _ in 0..RUNS {
            let started = Instant::now();
            let report = executor.run(Request::new(language, "1 + 1")).await;
            times.push(started.elapsed());
            assert_eq!(report.value, 2, "{report:?}");
        }
        times.sort();
        println!("{name} {}", times[RUNS / 2].as_micros());
    }
    Ok(())
}
