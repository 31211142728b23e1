//! A run whose every answer comes from a cassette.

use std::path::Path;

use anyhow::{Error, Result};
use ingot_ir::AgentIr;
use ingot_runtime::cassette::{Cassette, ReplayInterlocutor, ReplayProvider, ReplayToolHost};
use ingot_runtime::snapshot::Resumption;
use ingot_runtime::tools::{HumanChannel, ScriptedApprovals};
use ingot_runtime::{AgentRegistry, RunOptions, RunReport};

use crate::people::ScriptedPerson;
use crate::{Lines, Request};

pub fn run(
    cassette: &Path,
    request: &Request,
    ir: &AgentIr,
    agents: &AgentRegistry,
    mut options: RunOptions,
    lines: &mut Lines,
) -> Result<RunReport> {
    let cassette = Cassette::load(cassette).map_err(Error::msg)?;
    let played = |count: fn(&Resumption) -> u32| options.resume.as_ref().map_or(0, count) as usize;
    let mut tools =
        ReplayToolHost::new(cassette.tool_calls.clone()).skipping(played(|r| r.tool_calls));
    let answers = ReplayInterlocutor::new(cassette.consultations.clone())
        .skipping(played(|r| r.consultations));
    let mut provider = ReplayProvider::new(cassette).skipping(played(|r| r.model_calls));
    let gates = ScriptedApprovals::new(request.approvals.clone());
    options.approval = HumanChannel::Ask(Box::new(ScriptedPerson { gates, answers }));
    Ok(ingot_runtime::run(
        ir,
        agents,
        &mut provider,
        &mut tools,
        lines,
        options,
    )?)
}
