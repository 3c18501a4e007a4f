//! This machine's network adapters, as sysfs lists them.

use super::Machine;
use crate::files;
use std::{fmt, path::Path};

#[derive(Clone, Copy, PartialEq)]
pub enum AdapterKind {
    InfiniBand,
    /// RDMA over Ethernet.
    Roce,
    Slingshot,
    /// An IP interface.
    Ip,
    /// An RDMA device of another kind, such as AWS's EFA.
    OtherRdma,
}

impl AdapterKind {
    /// As recipes' scripts see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::InfiniBand => "InfiniBand",
            Self::Roce => "RoCE",
            Self::Slingshot => "Slingshot",
            Self::Ip => "IP",
            Self::OtherRdma => "RDMA",
        }
    }
}

pub struct Adapter {
    pub name: String,
    pub kind: AdapterKind,
    pub is_up: bool,
    pub rate: Option<String>,
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}", self.name, self.kind.name())?;
        match &self.rate {
            _ if !self.is_up => f.write_str(", down)"),
            Some(rate) => write!(f, ", {rate})"),
            None => f.write_str(")"),
        }
    }
}

pub fn adapters(machine: &Machine) -> Vec<Adapter> {
    let class =
        |name| files::children(&machine.sysfs().join("class").join(name)).unwrap_or_default();
    let mut adapters = Vec::new();
    for device in class("infiniband") {
        for port in files::children(&device.join("ports")).unwrap_or_default() {
            adapters.push(rdma_port(&device, &port));
        }
    }
    for device in class("cxi") {
        adapters.push(Adapter {
            name: files::name_of(&device),
            kind: AdapterKind::Slingshot,
            is_up: true,
            rate: None,
        });
    }
    // Loopback, bridges and containers' ends have no device. A container has only such an end.
    let mut interfaces = class("net");
    interfaces.retain(|path| path.is_dir() && !path.ends_with("lo"));
    if interfaces.iter().any(|path| path.join("device").exists()) {
        interfaces.retain(|path| path.join("device").exists());
    }
    for interface in interfaces {
        adapters.push(Adapter {
            name: files::name_of(&interface),
            kind: AdapterKind::Ip,
            // Some drivers say `unknown` of a link that works.
            is_up: matches!(
                attribute(&interface, "operstate").as_deref(),
                Some("up" | "unknown")
            ),
            rate: None,
        });
    }
    adapters
}

fn rdma_port(device: &Path, port: &Path) -> Adapter {
    // The file holds something like `400 Gb/sec (4X NDR)`.
    let rate =
        attribute(port, "rate").map(|rate| rate.split(" (").next().unwrap_or_default().to_owned());
    Adapter {
        name: format!("{}:{}", files::name_of(device), files::name_of(port)),
        kind: match attribute(port, "link_layer").as_deref() {
            Some("InfiniBand") => AdapterKind::InfiniBand,
            Some("Ethernet") => AdapterKind::Roce,
            _ => AdapterKind::OtherRdma,
        },
        is_up: attribute(port, "state").is_some_and(|state| state.ends_with(": ACTIVE")),
        rate,
    }
}

fn attribute(folder: &Path, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(folder.join(name)).ok()?;
    Some(text.trim().to_owned())
}
