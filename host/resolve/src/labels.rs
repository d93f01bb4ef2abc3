//! Labels that a plugin's read plan gives, such as the trace id of a thread's request. No Wasm sees them.

use crate::plugin::Plugin;
use serde_json::{Map, Value};
use stackglot_model::Purpose;
use stackglot_plan::{GuestPlan, Plan, Read, Start};
use std::sync::Arc;

/// The most texts in a list that `each` names.
const MAX_ITEMS: usize = 16;

/// The plan of `[labels]`, with each read that has `each` repeated for the texts of a plugin's `config`.
pub fn labels_plan(written: &Plan, config: &Map<String, Value>) -> Result<Plan, String> {
    let texts = |key: &str| {
        let items = match config.get(key) {
            Some(Value::Array(items)) => &items[..],
            one => one.map_or(&[][..], std::slice::from_ref),
        };
        let text = |item: &Value| Some(item.as_str().filter(|it| !it.is_empty())?.to_owned());
        let texts = items.iter().map(text).collect::<Option<Vec<_>>>();
        (texts.filter(|all| all.len() <= MAX_ITEMS))
            .ok_or_else(|| format!("`{key}` is a list of up to {MAX_ITEMS} names in quotes"))
    };
    checked(written.for_each(&texts)?)
}

/// Checks a plan as its manifest has it.
pub(crate) fn validate(written: &Plan) -> Result<(), String> {
    checked(written.for_each(&|_| Ok(vec!["#".to_owned()]))?).map(drop)
}

fn checked(plan: Plan) -> Result<Plan, String> {
    let is_of_the_event = |it: &Read| it.frame.is_some() || it.exception.is_some();
    if plan.values().any(|read| is_of_the_event(read) || read.has_once()) {
        return Err("no read of `labels` has `frame`, `exception` or `once`".to_owned());
    }
    stackglot_plan::validate(&plan, Start::OwnRoot).map(|()| plan)
}

/// One for each of `plugins` that has labels to read, and may.
pub(crate) fn plans(plugins: &[Arc<dyn Plugin>]) -> Vec<GuestPlan> {
    let granted = plugins.iter().filter(|plugin| plugin.grants().labels);
    let plan =
        |(guest, reads)| GuestPlan { guest, purpose: Purpose::Labels, reads, remembered: None };
    granted.map(|it| it.labels()).filter(|it| !it.is_empty()).enumerate().map(plan).collect()
}
