//! Finds GPUs in the kernel's KFD topology, which needs no ROCm.

use super::Machine;
use crate::{event, files, gpu::Target};
use anyhow::{Result, anyhow};
use std::collections::HashMap;

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const SRAMECC_CAPABILITY: u64 = 1 << 26;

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
        let (Ok(node), Ok(text)) = (
            files::name_of(&folder).parse(),
            std::fs::read_to_string(folder.join("properties")),
        ) else {
            continue;
        };
        let properties: HashMap<&str, u64> = text
            .lines()
            .filter_map(|line| {
                let mut words = line.split_whitespace();
                Some((words.next()?, words.next()?.parse().ok()?))
            })
            .collect();
        let version = properties.get("gfx_target_version").copied().unwrap_or(0);
        if properties
            .get("simd_count")
            .map_or(version == 0, |count| *count == 0)
        {
            continue;
        }
        let name = processor_name([version / 10000, version / 100 % 100, version % 100]);
        let hardware = name.parse::<Target>().ok();
        let integrated = hardware.as_ref().is_some_and(Target::is_integrated);
        let sramecc = properties
            .get("capability")
            .map(|bits| bits & SRAMECC_CAPABILITY != 0);
        match (overriding_target(machine, node)?, hardware) {
            (Some((variable, target)), _) => {
                gpus.push(Gpu {
                    node,
                    target,
                    integrated,
                    sramecc,
                    overridden_by: Some(variable),
                });
            }
            (None, Some(target)) => gpus.push(Gpu {
                node,
                target,
                integrated,
                sramecc,
                overridden_by: None,
            }),
            (None, None) if version == 0 => event::warn(format!(
                "this kernel does not say which GPU node {node} is; name it with --gpu"
            )),
            (None, None) => event::warn(format!("GPU node {node} is an unknown {name}")),
        }
    }
    gpus.sort_by_key(|gpu| gpu.node);
    Ok(gpus)
}

fn overriding_target(machine: &Machine, node: u32) -> Result<Option<(String, Target)>> {
    let names = [format!("{OVERRIDE}_{node}"), OVERRIDE.to_owned()];
    let set = names
        .into_iter()
        .find_map(|name| Some((machine.variable(&name)?, name)));
    let Some((value, name)) = set else {
        return Ok(None);
    };
    let value = value.to_string_lossy();
    let numbers: Option<Vec<u64>> = value.trim().split('.').map(|n| n.parse().ok()).collect();
    let target = numbers
        .and_then(|numbers| <[u64; 3]>::try_from(numbers).ok())
        .filter(|[_, minor, stepping]| *minor < 16 && *stepping < 16)
        .and_then(|version| processor_name(version).parse().ok())
        .ok_or_else(|| {
            anyhow!(
                "{name}={value} names no known GPU\nhint: write three decimal numbers, such as 10.3.0 for gfx1030 or 9.0.10 for gfx90a"
            )
        })?;
    Ok(Some((name, target)))
}
