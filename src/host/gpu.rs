//! Finds GPUs in the kernel's KFD topology, which needs no ROCm.

use super::Machine;
use crate::{diagnostic::Diagnose, files, gpu::Target};
use anyhow::Result;
use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

const VISIBLE: &str = "ROCR_VISIBLE_DEVICES";
const AMD_VENDOR: &str = "0x1002";
/// The PCI classes of display controllers and of accelerators.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x12"];
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const SRAMECC_CAPABILITY: u64 = 1 << 26;

#[derive(Clone)]
pub struct Gpu {
    /// What code for this GPU must be built for.
    pub target: Target,
    pub integrated: bool,
    /// Whether its SRAM corrects errors, if the kernel says.
    pub sramecc: Option<bool>,
    /// The variable that replaced the hardware's own target.
    pub overridden_by: Option<String>,
}

/// The integrated GPUs that sit beside a discrete one, and then the GPUs to build for.
pub fn set_aside_integrated(gpus: &[Gpu]) -> (Vec<&Gpu>, Vec<&Gpu>) {
    let has_discrete = gpus.iter().any(|gpu| !gpu.integrated);
    gpus.iter().partition(|gpu| has_discrete && gpu.integrated)
}

/// The name that ROCm gives a version: the major in decimal, the rest in hexadecimal.
fn processor_name([major, minor, stepping]: [u64; 3]) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

#[derive(Clone, Default)]
pub struct Detection {
    pub gpus: Vec<Gpu>,
    /// A sentence for each sign of a GPU whose target could not be found out.
    pub unidentified: Vec<String>,
}

/// A node of the topology that this process may read.
struct Node {
    /// The node's number as ROCr counts: with CPUs, and without hidden nodes.
    number: usize,
    properties: HashMap<String, u64>,
}

impl Node {
    fn version(&self) -> u64 {
        self.property("gfx_target_version").unwrap_or(0)
    }

    fn property(&self, name: &str) -> Option<u64> {
        self.properties.get(name).copied()
    }

    fn is_gpu(&self) -> bool {
        self.property("simd_count").unwrap_or(self.version()) != 0
    }
}

pub fn detect(machine: &Machine) -> Result<Detection> {
    let folders = node_folders(&machine.sysfs())?;
    // A scheduler or container hides the GPUs of others by making them unreadable.
    let readable = folders
        .iter()
        .filter_map(|folder| fs::read_to_string(folder.join("properties")).ok());
    let mut nodes = Vec::new();
    for (number, text) in readable.enumerate() {
        let properties = parse_properties(&text);
        nodes.push(Node { number, properties });
    }
    let has_hidden = nodes.len() < folders.len();
    nodes.retain(Node::is_gpu);

    let mut detection = Detection::default();
    let visible = visible(machine, &nodes);
    for node in &visible {
        match identify(machine, node)? {
            Some(gpu) => detection.gpus.push(gpu),
            None => detection.unidentified.push(why_unidentified(node)),
        }
    }
    if visible.is_empty() {
        let sign = if !nodes.is_empty() {
            Some(format!("{VISIBLE} hides every GPU"))
        } else if has_hidden {
            Some("the GPUs are hidden from this job or container".into())
        } else {
            sign_outside_kfd(machine)
        };
        detection.unidentified.extend(sign);
    }
    Ok(detection)
}

/// In the order of their numbers.
fn node_folders(sysfs: &Path) -> Result<Vec<PathBuf>> {
    let places = ["class/kfd", "devices/virtual/kfd"];
    let tops = places.map(|place| sysfs.join(place).join("kfd/topology/nodes"));
    let Some(top) = tops.iter().find(|folder| folder.is_dir()) else {
        return Ok(Vec::new());
    };
    let number = |folder: &PathBuf| files::name_of(folder).parse::<u32>().ok();
    let mut folders = files::children(top)?;
    folders.retain(|folder| number(folder).is_some());
    folders.sort_by_key(number);
    Ok(folders)
}

/// ROCr takes positions and UUIDs from the list, up to the first entry that names no GPU.
fn visible<'a>(machine: &Machine, gpus: &'a [Node]) -> Vec<&'a Node> {
    let Some(list) = machine.variable(VISIBLE) else {
        return gpus.iter().collect();
    };
    let named = |entry: &str| match entry.strip_prefix("gpu-") {
        Some(start) => gpus.iter().find(|gpu| {
            let id = gpu.property("unique_id");
            id.is_some_and(|id| format!("{id:016x}").starts_with(start))
        }),
        None => gpus.get(entry.parse::<usize>().ok()?),
    };
    let list = list.to_string_lossy().to_lowercase();
    list.split(',').map(str::trim).map_while(named).collect()
}

fn sign_outside_kfd(machine: &Machine) -> Option<String> {
    if machine.has_wsl_gpu() {
        return Some("WSL does not say which GPU it has".into());
    }
    let devices = files::children(&machine.sysfs().join("bus/pci/devices")).ok()?;
    let gpu = devices.iter().find(|device| {
        let read = |name| fs::read_to_string(device.join(name)).unwrap_or_default();
        let class = read("class");
        read("vendor").trim() == AMD_VENDOR
            && GPU_CLASSES.iter().any(|start| class.starts_with(start))
    })?;
    Some(format!(
        "the AMD GPU at PCI address {} is not served by the amdgpu driver",
        files::name_of(gpu)
    ))
}

/// Each line is a name and a number.
fn parse_properties(text: &str) -> HashMap<String, u64> {
    text.lines()
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((words.next()?.to_owned(), words.next()?.parse().ok()?))
        })
        .collect()
}

fn hardware_name(node: &Node) -> String {
    let version = node.version();
    processor_name([version / 10000, version / 100 % 100, version % 100])
}

fn identify(machine: &Machine, node: &Node) -> Result<Option<Gpu>> {
    let hardware = hardware_name(node).parse::<Target>().ok();
    let integrated = hardware.as_ref().is_some_and(Target::is_integrated);
    let (overridden_by, replacement) = overriding_target(machine, node.number)?.unzip();
    let Some(target) = replacement.or(hardware) else {
        return Ok(None);
    };
    let capability = node.property("capability");
    Ok(Some(Gpu {
        target,
        integrated,
        sramecc: capability.map(|bits| bits & SRAMECC_CAPABILITY != 0),
        overridden_by,
    }))
}

fn why_unidentified(node: &Node) -> String {
    let number = node.number;
    match node.version() {
        0 => format!("this kernel does not say which GPU node {number} is"),
        _ => format!("GPU node {number} is an unknown {}", hardware_name(node)),
    }
}

/// The variable that sets a node's target, and that target. The node's own variable wins.
fn overriding_target(machine: &Machine, node: usize) -> Result<Option<(String, Target)>> {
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
