//! Finds GPUs in the kernel's KFD topology, which needs no ROCm.

use super::Machine;
use crate::{diagnostic::Diagnose, event, files, gpu::Target};
use anyhow::Result;
use std::collections::HashMap;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const SRAMECC_CAPABILITY: u64 = 1 << 26;

#[derive(Clone)]
pub struct Gpu {
    pub node: u32,
    /// What code for this GPU must be built for.
    pub target: Target,
    pub integrated: bool,
    /// Whether its SRAM corrects errors, if the kernel says.
    pub sramecc: Option<bool>,
    /// The variable that replaced the hardware's own target.
    pub overridden_by: Option<String>,
}

/// The integrated GPUs that sit beside a discrete one, and then those that count.
pub fn set_aside_integrated(gpus: &[Gpu]) -> (Vec<&Gpu>, Vec<&Gpu>) {
    let has_discrete = gpus.iter().any(|gpu| !gpu.integrated);
    gpus.iter().partition(|gpu| has_discrete && gpu.integrated)
}

/// The name that ROCm gives a version: the major in decimal, the rest in hexadecimal.
fn processor_name([major, minor, stepping]: [u64; 3]) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

pub fn detect(machine: &Machine) -> Result<Vec<Gpu>> {
    let places = ["class/kfd", "devices/virtual/kfd"];
    let nodes = places.map(|place| machine.sysfs().join(place).join("kfd/topology/nodes"));
    let Some(nodes) = nodes.iter().find(|folder| folder.is_dir()) else {
        return Ok(Vec::new());
    };
    let mut gpus = Vec::new();
    for folder in files::children(nodes)? {
        // A scheduler or container hides the GPUs of others by making them unreadable.
        let Ok(properties) = std::fs::read_to_string(folder.join("properties")) else {
            continue;
        };
        if let Ok(node) = files::name_of(&folder).parse()
            && let Some(gpu) = read_node(machine, node, &parse_properties(&properties))?
        {
            gpus.push(gpu);
        }
    }
    gpus.sort_by_key(|gpu| gpu.node);
    Ok(gpus)
}

/// Each line is a name and a number.
fn parse_properties(text: &str) -> HashMap<&str, u64> {
    text.lines()
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((words.next()?, words.next()?.parse().ok()?))
        })
        .collect()
}

/// `None` for a CPU, and for a GPU whose target is unknown.
fn read_node(machine: &Machine, node: u32, properties: &HashMap<&str, u64>) -> Result<Option<Gpu>> {
    let version = properties.get("gfx_target_version").copied().unwrap_or(0);
    let is_cpu = match properties.get("simd_count") {
        Some(count) => *count == 0,
        None => version == 0,
    };
    if is_cpu {
        return Ok(None);
    }
    let name = processor_name([version / 10000, version / 100 % 100, version % 100]);
    let hardware = name.parse::<Target>().ok();
    let integrated = hardware.as_ref().is_some_and(Target::is_integrated);
    let (overridden_by, replacement) = overriding_target(machine, node)?.unzip();
    let Some(target) = replacement.or(hardware) else {
        if version == 0 {
            event::warn(format!(
                "this kernel does not say which GPU node {node} is; name it with --gpu"
            ));
        } else {
            event::warn(format!("GPU node {node} is an unknown {name}"));
        }
        return Ok(None);
    };
    let capability = properties.get("capability");
    Ok(Some(Gpu {
        node,
        target,
        integrated,
        sramecc: capability.map(|bits| bits & SRAMECC_CAPABILITY != 0),
        overridden_by,
    }))
}

/// The variable that sets a node's target, and that target. The node's own variable wins.
fn overriding_target(machine: &Machine, node: u32) -> Result<Option<(String, Target)>> {
    for name in [format!("{OVERRIDE}_{node}"), OVERRIDE.to_owned()] {
        let Some(value) = machine.variable(&name) else {
            continue;
        };
        let value = value.to_string_lossy();
        let target = target_of_version(&value).or_diagnose(|| {
            diagnostic!("{name}={value} names no known GPU").hint(
                "write three decimal numbers, such as 10.3.0 for gfx1030 or 9.0.10 for gfx90a",
            )
        })?;
        return Ok(Some((name, target)));
    }
    Ok(None)
}

fn target_of_version(text: &str) -> Option<Target> {
    let numbers: Option<Vec<u64>> = text.trim().split('.').map(|n| n.parse().ok()).collect();
    let [major, minor, stepping] = numbers?.try_into().ok()?;
    if minor >= 16 || stepping >= 16 {
        return None;
    }
    processor_name([major, minor, stepping]).parse().ok()
}
