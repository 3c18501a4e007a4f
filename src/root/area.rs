//! The folders of a root.

/// Each kind of state has a folder of the root.
#[derive(Clone, Copy)]
pub enum Area {
    Store,
    Records,
    History,
    Downloads,
    Toolchains,
    Environments,
    Prefixes,
    Generations,
    Logs,
    Usage,
    /// The results of compiles, device links and pure tools. Its folder is called `links`.
    CompileCache,
    Unfinished,
    Failed,
    Develop,
    Apt,
    Slurm,
    Locks,
    Scratch,
}

impl Area {
    /// What `gc` always deletes from.
    pub const SWEPT: [Self; 5] = [
        Self::Scratch,
        Self::Unfinished,
        Self::Failed,
        Self::Store,
        Self::Locks,
    ];

    /// What can be downloaded or made again.
    pub const CACHES: [Self; 6] = [
        Self::Downloads,
        Self::Toolchains,
        Self::Apt,
        Self::Logs,
        Self::CompileCache,
        Self::Develop,
    ];

    pub(super) fn folder(self) -> &'static str {
        match self {
            Self::Store => "store",
            Self::Records => "records",
            Self::History => "history",
            Self::Downloads => "downloads",
            Self::Toolchains => "toolchains",
            Self::Environments => "environments",
            Self::Prefixes => "prefixes",
            Self::Generations => "generations",
            Self::Logs => "logs",
            Self::Usage => "usage",
            Self::CompileCache => "links",
            Self::Unfinished => "unfinished",
            Self::Failed => "failed",
            Self::Develop => "develop",
            Self::Apt => "apt",
            Self::Slurm => "slurm",
            Self::Locks => "locks",
            Self::Scratch => "scratch",
        }
    }
}
