//! Writes the part of `/sys` in which the runtime, rocm-smi and RCCL look for GPUs.

use super::{GPU_MEMORY, Gpu, gpu_id};
use std::{fs, io, os::unix::fs::symlink, path::Path, thread};

const TOPOLOGY: &str = "devices/virtual/kfd/kfd/topology";
const AMD: u64 = 0x1002;
/// Among them are 64-bit doorbells, the debugger's interface and shared virtual memory.
const CAPABILITIES: u64 = 0x2877_a280;
const SRAM_ECC: u64 = 1 << 26;

struct Wire {
    kind: u64,
    weight: u64,
    /// The least and the most, in MB/s.
    bandwidth: [u64; 2],
}

const PCIE_TO_HOST: Wire = Wire {
    kind: 2,
    weight: 20,
    bandwidth: [312, 32_000],
};
const PCIE_TO_PEER: Wire = Wire {
    weight: 40,
    ..PCIE_TO_HOST
};
const XGMI: Wire = Wire {
    kind: 11,
    weight: 15,
    bandwidth: [50_000, 200_000],
};

pub fn render_minor(index: usize) -> usize {
    128 + index
}

pub fn write(root: &Path, gpus: &[Gpu]) -> io::Result<()> {
    let tree = Tree(root);
    tree.file("module/amdgpu/initstate", "live")?;
    tree.file(&format!("{TOPOLOGY}/generation_id"), "1")?;
    tree.file(&format!("{TOPOLOGY}/system_properties"), "platform_oem 0")?;
    tree.link("class/kfd/kfd", "../../devices/virtual/kfd/kfd")?;
    // The host's own CPUs are mounted here.
    fs::create_dir(root.join("devices/system"))?;
    tree.cpu_node(gpus.len())?;
    for (index, gpu) in gpus.iter().enumerate() {
        tree.gpu_node(index, gpus)?;
        tree.pci_device(index, gpu)?;
    }
    Ok(())
}

struct Tree<'a>(&'a Path);

impl Tree<'_> {
    fn cpu_node(&self, gpus: usize) -> io::Result<()> {
        let node = format!("{TOPOLOGY}/nodes/0");
        self.file(&format!("{node}/gpu_id"), "0")?;
        let properties = [
            (
                "cpu_cores_count",
                thread::available_parallelism()?.get() as u64,
            ),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("io_links_count", gpus as u64),
            ("p2p_links_count", 0),
            ("location_id", 0),
            ("domain", 0),
            ("drm_render_minor", 0),
        ];
        self.properties(&node, &properties)?;
        let memory = [("heap_type", 0), ("size_in_bytes", 16 << 30)];
        self.properties(&format!("{node}/mem_banks/0"), &memory)?;
        let wires: Vec<_> = (1..=gpus).map(|to| (to, &PCIE_TO_HOST)).collect();
        self.wires(0, "io_links", &wires)
    }

    /// Node 0 is the CPU, so a GPU's node is one more than its index.
    fn gpu_node(&self, index: usize, gpus: &[Gpu]) -> io::Result<()> {
        let (gpu, model, number) = (&gpus[index], gpus[index].model, index + 1);
        let (mut direct, mut through_host) = (vec![(0, &PCIE_TO_HOST)], Vec::new());
        for (peer, other) in (1..).zip(gpus).filter(|(peer, _)| *peer != number) {
            if gpu.has_xgmi && other.has_xgmi {
                direct.push((peer, &XGMI));
            } else {
                through_host.push((peer, &PCIE_TO_PEER));
            }
        }
        self.wires(number, "io_links", &direct)?;
        self.wires(number, "p2p_links", &through_host)?;

        let node = format!("{TOPOLOGY}/nodes/{number}");
        self.file(&format!("{node}/gpu_id"), &gpu_id(index).to_string())?;
        self.file(&format!("{node}/name"), "ip discovery")?;
        let arrays = model.shader_engines * model.arrays_per_engine;
        let is_instinct = gpu.target.major == 9 && gpu.runs_kernels;
        let properties = [
            ("cpu_cores_count", 0),
            (
                "simd_count",
                (model.compute_units * model.simds_per_unit).into(),
            ),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", direct.len() as u64),
            ("p2p_links_count", through_host.len() as u64),
            ("simd_id_base", 0x8000_0000 + number as u64 * 4096),
            ("max_waves_per_simd", (32 / model.simds_per_unit).into()),
            ("lds_size_in_kb", 64),
            ("wave_front_size", model.wave_size.into()),
            ("array_count", arrays.into()),
            ("simd_arrays_per_engine", model.arrays_per_engine.into()),
            (
                "cu_per_simd_array",
                model.compute_units.div_ceil(arrays).into(),
            ),
            ("simd_per_cu", model.simds_per_unit.into()),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", gpu.target.version().into()),
            ("vendor_id", AMD),
            ("device_id", model.pci_id.into()),
            ("location_id", (number as u64) << 8),
            ("domain", 0),
            ("drm_render_minor", render_minor(index) as u64),
            ("hive_id", gpu.has_xgmi.into()),
            ("unique_id", number as u64),
            ("num_sdma_engines", 2),
            ("num_sdma_xgmi_engines", if is_instinct { 3 } else { 0 }),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            ("max_engine_clk_fcompute", 1700),
            ("fw_version", 78),
            ("sdma_fw_version", 8),
            (
                "capability",
                CAPABILITIES | if is_instinct { SRAM_ECC } else { 0 },
            ),
            ("num_xcc", model.xccs.into()),
        ];
        self.properties(&node, &properties)?;
        // Heap type 1 is memory that the host and the peers can reach in full.
        let memory = [
            ("heap_type", 1),
            ("size_in_bytes", GPU_MEMORY),
            ("width", 4096),
            ("mem_clk_max", 1600),
        ];
        self.properties(&format!("{node}/mem_banks/0"), &memory)?;
        for (level, kib, line) in [(1, 16, 64), (2, 8192, 128)] {
            let cache = [
                ("level", level),
                ("size", kib),
                ("cache_line_size", line),
                ("type", 9),
            ];
            self.properties(&format!("{node}/caches/{}", level - 1), &cache)?;
        }
        Ok(())
    }

    /// rocm-smi comes to the device through `class/drm`, and RCCL through `class/pci_bus`.
    fn pci_device(&self, index: usize, gpu: &Gpu) -> io::Result<()> {
        let bus = format!("0000:{:02x}", index + 1);
        let device = format!("devices/pci{bus}/{bus}:00.0");
        for (name, value) in [
            ("class", "0x038000"),
            ("vendor", "0x1002"),
            ("device", &format!("{:#x}", gpu.model.pci_id)),
            ("subsystem_vendor", "0x1002"),
            ("subsystem_device", "0x0c34"),
            ("numa_node", "0"),
            ("max_link_width", "16"),
            ("max_link_speed", "16.0 GT/s PCIe"),
        ] {
            self.file(&format!("{device}/{name}"), value)?;
        }
        let bus_folder = format!("devices/pci{bus}/pci_bus/{bus}");
        fs::create_dir_all(self.0.join(&bus_folder))?;
        self.link(
            &format!("class/pci_bus/{bus}"),
            &format!("../../{bus_folder}"),
        )?;
        for name in [
            format!("card{index}"),
            format!("renderD{}", render_minor(index)),
        ] {
            let folder = format!("{device}/drm/{name}");
            self.link(&format!("{folder}/device"), &format!("../../../{bus}:00.0"))?;
            self.link(&format!("class/drm/{name}"), &format!("../../{folder}"))?;
        }
        Ok(())
    }

    fn wires(&self, from: usize, folder: &str, wires: &[(usize, &Wire)]) -> io::Result<()> {
        for (number, (to, wire)) in wires.iter().enumerate() {
            let properties = [
                ("node_from", from as u64),
                ("node_to", *to as u64),
                ("type", wire.kind),
                ("weight", wire.weight),
                ("min_bandwidth", wire.bandwidth[0]),
                ("max_bandwidth", wire.bandwidth[1]),
                ("flags", 1),
            ];
            self.properties(
                &format!("{TOPOLOGY}/nodes/{from}/{folder}/{number}"),
                &properties,
            )?;
        }
        Ok(())
    }

    fn properties(&self, folder: &str, pairs: &[(&str, u64)]) -> io::Result<()> {
        let lines: Vec<_> = pairs
            .iter()
            .map(|(name, value)| format!("{name} {value}"))
            .collect();
        self.file(&format!("{folder}/properties"), &lines.join("\n"))
    }

    fn file(&self, path: &str, text: &str) -> io::Result<()> {
        self.make_parent(path)?;
        fs::write(self.0.join(path), format!("{text}\n"))
    }

    fn link(&self, path: &str, target: &str) -> io::Result<()> {
        self.make_parent(path)?;
        symlink(target, self.0.join(path))
    }

    fn make_parent(&self, path: &str) -> io::Result<()> {
        let (parent, _) = path.rsplit_once('/').expect("every file is in a folder");
        fs::create_dir_all(self.0.join(parent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Settings;

    fn has(options: &str, folder: &str, line: &str) -> bool {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), &Settings::with(options).all_gpus()).unwrap();
        let path = format!("class/kfd/kfd/topology/nodes/{folder}/properties");
        let text = fs::read_to_string(root.path().join(path)).unwrap();
        text.lines().any(|found| found == line)
    }

    #[test]
    fn xgmi_joins_each_pair_directly() {
        assert!(has("--gpus 3", "2", "io_links_count 3"));
        assert!(has("--gpus 3", "2/io_links/2", "type 11"));
        assert!(has("--gpus 3", "2/io_links/2", "node_to 3"));
    }

    #[test]
    fn pcie_peers_meet_through_the_host() {
        assert!(has("--gpus 3 --link pcie", "1", "hive_id 0"));
        assert!(has("--gpus 3 --link pcie", "1", "p2p_links_count 2"));
    }

    #[test]
    fn gfx942_has_eight_dies() {
        assert!(has("--processor gfx942", "1", "num_xcc 8"));
    }
}
