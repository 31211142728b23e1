//! Who decides a gate and answers a question.

use ingot_runtime::cassette::ReplayInterlocutor;
use ingot_runtime::tools::{
    ApprovalRequest, ConsultError, ConsultRequest, Interlocutor, ScriptedApprovals,
};
use serde_json::{json, Map, Value};

/// Gates are decided by the request, and questions are answered by the cassette.
pub struct ScriptedPerson {
    pub gates: ScriptedApprovals,
    pub answers: ReplayInterlocutor,
}

impl Interlocutor for ScriptedPerson {
    fn approve(&mut self, request: &ApprovalRequest) -> bool {
        self.gates.approve(request)
    }

    fn consult(&mut self, request: &ConsultRequest) -> Result<String, ConsultError> {
        self.answers.consult(request)
    }
}

/// The `people` of a live request. `ingot run` reads the same replies from standard input.
pub struct RemotePerson {
    pub url: String,
}

impl RemotePerson {
    fn ask(&self, message: Value) -> Result<Value, ureq::Error> {
        ureq::post(&self.url)
            .send_json(message)?
            .body_mut()
            .read_json()
    }
}

impl Interlocutor for RemotePerson {
    fn approve(&mut self, request: &ApprovalRequest) -> bool {
        self.ask(json!({"node": request.node}))
            .is_ok_and(|reply| reply["allowed"] == true)
    }

    fn consult(&mut self, request: &ConsultRequest) -> Result<String, ConsultError> {
        let context: Map<String, Value> = request.context.iter().cloned().collect();
        let reply = self
            .ask(json!({"node": request.node, "context": context}))
            .map_err(|error| ConsultError::Failed(error.to_string()))?;
        let answer = reply["answer"].as_str().map(String::from);
        answer.ok_or_else(|| ConsultError::Failed("nobody answered".into()))
    }
}
