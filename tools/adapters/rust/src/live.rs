//! A run against the servers of a manifest. `ingot run` takes no IR, so this joins the same
//! providers, tool host and recorders, and decides what it is seen to decide.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{bail, Context, Error, Result};
use ingot_ir::{AgentIr, Decision};
use ingot_mcp::config::McpConfig;
use ingot_mcp::host::{AgentTools, DirectLauncher, McpToolHost, NetworkGrant};
use ingot_runtime::cassette::{RecordingInterlocutor, RecordingProvider, RecordingTools};
use ingot_runtime::catalogue::{self, ModelConfig};
use ingot_runtime::events::{EventSink, RunEvent};
use ingot_runtime::provider::{ModelProvider, ProviderError};
use ingot_runtime::router::RoutingProvider;
use ingot_runtime::tools::{HumanChannel, ScriptedApprovals};
use ingot_runtime::{AgentRegistry, FanOut, RunOptions, RunReport};
use serde::Deserialize;

use crate::people::RemotePerson;
use crate::{read, Lines, Request};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    model: ModelConfig,
    mcp: McpConfig,
}

/// Someone may be waiting for the event.
struct FlushedLines<'a>(&'a mut Lines);

impl EventSink for FlushedLines<'_> {
    fn emit(&mut self, event: RunEvent) {
        self.0.emit(event);
        self.0.flush();
    }
}

pub fn run(
    manifest: &Path,
    request: &Request,
    ir: &AgentIr,
    agents: &AgentRegistry,
    mut options: RunOptions,
    lines: &mut Lines,
) -> Result<RunReport> {
    let Manifest { model, mcp } = toml::from_str(&read(manifest)?).context("the manifest")?;
    model.validate(&[]).map_err(Error::msg)?;
    mcp.validate().map_err(Error::msg)?;
    refuse_scopes(agents)?;
    let root = manifest.parent().context("the manifest's folder")?;
    let callers: Vec<AgentTools> = agents.values().map(tools_of).collect();
    let mut tools = McpToolHost::connect_agents(&mcp, root, &callers, &DirectLauncher)?;
    let mut provider = router(&model)?;
    let sink = &mut FlushedLines(lines);
    options.approval = channel(request);

    let Some(path) = &request.record else {
        let ceiling = model.fan_out_ceiling();
        options.fan_out = FanOut::new(Box::new(move || router(&model)), ceiling);
        return Ok(ingot_runtime::run(
            ir,
            agents,
            &mut provider,
            &mut tools,
            sink,
            options,
        )?);
    };
    // There is one recorder, so a recorded fan-out does not overlap.
    let mut provider =
        RecordingProvider::new(provider, &ir.agent).with_inputs(request.inputs.clone());
    let mut tools = RecordingTools::new(tools);
    let (person, consultations) = RecordingInterlocutor::new(options.approval);
    options.approval = HumanChannel::Ask(Box::new(person));
    let report = ingot_runtime::run(ir, agents, &mut provider, &mut tools, sink, options);

    let mut cassette = provider.finish();
    cassette.tool_calls = tools.finish();
    cassette.consultations = consultations.take();
    cassette.save(path).map_err(Error::msg)?;
    Ok(report?)
}

fn router(models: &ModelConfig) -> Result<Box<dyn ModelProvider + Send>, ProviderError> {
    let mut router = RoutingProvider::new();
    for config in &models.providers {
        let provider = catalogue::build(config, models, None, None)?;
        router = if models.default.as_ref() == Some(&config.name) {
            router.or_else(&config.name, provider)
        } else {
            router.with(&config.name, provider)
        };
    }
    Ok(Box::new(router))
}

/// Language 0.2 §9.5. The crates leave this refusal to their caller, and `ingot run` makes it.
fn refuse_scopes(agents: &AgentRegistry) -> Result<()> {
    let mut tools = agents.values().flat_map(|agent| &agent.tools);
    match tools.find(|tool| !tool.scopes.is_empty()) {
        Some(tool) => bail!("nothing will keep the reach that `{}` declares", tool.name),
        None => Ok(()),
    }
}

fn tools_of(agent: &AgentIr) -> AgentTools {
    let names: BTreeSet<String> = agent.tools.iter().map(|tool| tool.name.clone()).collect();
    let grant = agent.policy.get("network").map(|rule| NetworkGrant {
        // `ingot run` takes `require approval` for a grant too.
        allowed: rule.decision != Decision::Deny,
        hosts: rule.values.iter().cloned().collect(),
    });
    AgentTools::new(&agent.agent, names).with_network(grant.unwrap_or_default())
}

fn channel(request: &Request) -> HumanChannel {
    match &request.people {
        Some(url) => HumanChannel::Ask(Box::new(RemotePerson { url: url.clone() })),
        None if request.approvals.is_empty() => HumanChannel::Deny,
        None => HumanChannel::Ask(Box::new(ScriptedApprovals::new(request.approvals.clone()))),
    }
}
