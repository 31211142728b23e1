//! Ingot's Rust runtime as a backend: contract 0.1, the extension and worker mode, as
//! docs/contract.md gives them. It only wires a request to `ingot_runtime::run`, so a verdict on
//! it is a verdict on that runtime.

mod live;
mod people;
mod replay;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufWriter, Stderr, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, process::ExitCode};

use anyhow::{bail, Context, Result};
use ingot_ir::AgentIr;
use ingot_runtime::events::{EventSink, RunEvent};
use ingot_runtime::price::{ModelPrice, Pricing};
use ingot_runtime::snapshot::Resumption;
use ingot_runtime::{AgentRegistry, RunOptions, RunReport};
use serde::Deserialize;
use serde_json::{json, Value};

const FEATURES: [&str; 14] = [
    "agents",
    "approvals",
    "prices",
    "step-cap",
    "memory",
    "resumption",
    "openai",
    "anthropic",
    "google",
    "mcp-stdio",
    "mcp-http",
    "recording",
    "people",
    "shared-snapshots",
];
const FINISHED: u8 = 0;
const FAILED: u8 = 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    conformance: String,
    artifact: PathBuf,
    cassette: Option<PathBuf>,
    inputs: BTreeMap<String, Value>,
    out_dir: PathBuf,
    // The rest is the extension's.
    hand_back: Option<PathBuf>,
    #[serde(default)]
    agents: Vec<PathBuf>,
    #[serde(default)]
    approvals: Vec<bool>,
    #[serde(default)]
    prices: Vec<ModelPrice>,
    max_steps: Option<u32>,
    #[serde(default)]
    memory: BTreeMap<String, Value>,
    stop_at: Option<String>,
    snapshot: Option<PathBuf>,
    resume: Option<PathBuf>,
    manifest: Option<PathBuf>,
    record: Option<PathBuf>,
    people: Option<String>,
}

/// Standard error, which carries the events and everything else that the runner reads.
struct Lines(BufWriter<Stderr>);

impl Lines {
    fn say(&mut self, line: &str) {
        writeln!(self.0, "{line}").expect("the runner reads standard error");
    }

    fn flush(&mut self) {
        self.0.flush().expect("the runner reads standard error");
    }
}

impl EventSink for Lines {
    fn emit(&mut self, event: RunEvent) {
        self.say(&event.to_json_line());
    }
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| path.display().to_string())
}

fn load_ir(path: &Path) -> Result<AgentIr> {
    AgentIr::from_json(&read(path)?).with_context(|| path.display().to_string())
}

fn run(request: &Request, lines: &mut Lines) -> Result<RunReport> {
    // `ingot run` refuses these together, so no user of Ingot can give the runtime both.
    if request.resume.is_some() && request.stop_at.is_some() {
        bail!("a resumed run cannot be asked to stop again");
    }
    let ir = load_ir(&request.artifact)?;
    let mut agents = AgentRegistry::new();
    for path in &request.agents {
        let callee = load_ir(path)?;
        agents.insert(callee.agent.clone(), callee);
    }
    agents.insert(ir.agent.clone(), ir.clone());

    let defaults = RunOptions::default();
    let resume = request.resume.as_deref().map(Resumption::load);
    let options = RunOptions {
        inputs: request.inputs.clone(),
        max_steps: request.max_steps.unwrap_or(defaults.max_steps),
        memory: request.memory.clone(),
        stop_at: request.stop_at.clone(),
        resume: resume.transpose()?,
        pricing: Pricing::new(request.prices.clone()),
        ..defaults
    };
    match (&request.cassette, &request.manifest) {
        (Some(cassette), _) => replay::run(cassette, request, &ir, &agents, options, lines),
        (None, Some(manifest)) => live::run(manifest, request, &ir, &agents, options, lines),
        (None, None) => bail!("the request has neither `cassette` nor `manifest`"),
    }
}

fn answer(path: &Path, lines: &mut Lines) -> Result<()> {
    let request: Request = serde_json::from_str(&read(path)?).context("the request")?;
    match request.conformance.as_str() {
        "0.1" => {}
        "ingot-ref/1" => lines.say(&json!({ "features": FEATURES }).to_string()),
        other => bail!("this backend does not implement the contract `{other}`"),
    }
    let report = run(&request, lines)?;

    if let (Some(stopped), Some(path)) = (&report.stopped, &request.snapshot) {
        stopped.save(path)?;
    } else {
        for artifact in report.outputs.values() {
            let name = format!("{}.{}", artifact.name, artifact.extension());
            if Path::new(&name).file_name() != Some(name.as_ref()) {
                bail!("the output name `{}` is a path", artifact.name);
            }
            fs::write(request.out_dir.join(name), artifact.to_bytes())?;
        }
    }
    for (model, why) in report.spend.unpriced() {
        lines.say(&format!(
            "the cost budget was not enforced, because of `{model}`: {why}"
        ));
    }
    if let Some(path) = &request.hand_back {
        let unpriced: Vec<&str> = report.spend.unpriced().map(|(model, _why)| model).collect();
        let hand_back = json!({"memory": report.memory, "unpriced": unpriced});
        fs::write(path, hand_back.to_string())?;
    }
    Ok(())
}

/// Answers one request, and returns the exit code.
fn serve(path: &str, lines: &mut Lines) -> u8 {
    match answer(Path::new(path), lines) {
        Ok(()) => FINISHED,
        Err(error) => {
            // On one line, so that no part of a message can pass for an event.
            lines.say(&format!("error: {error:#}").replace('\n', " "));
            FAILED
        }
    }
}

fn main() -> ExitCode {
    let mut lines = Lines(BufWriter::new(io::stderr()));
    let code = match env::args().nth(1).as_deref() {
        None => {
            lines.say("usage: ingot-rust-adapter REQUEST | --worker");
            FAILED
        }
        Some("--worker") => {
            for path in io::stdin().lock().lines().map_while(Result::ok) {
                let code = serve(&path, &mut lines);
                lines.say(&json!({ "done": code }).to_string());
                lines.flush();
            }
            FINISHED
        }
        Some(path) => serve(path, &mut lines),
    };
    lines.flush();
    ExitCode::from(code)
}
