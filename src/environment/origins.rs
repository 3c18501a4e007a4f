//! Finds the lock that each member of a generation came from.

use super::generation::Generation;
use crate::{
    config::lock::{LockFile, LockedPackage},
    document::Document,
};
use anyhow::Result;
use std::{collections::BTreeMap, sync::Arc};

pub struct Origins {
    locks: Vec<LockFile>,
    /// For each member that has a lock, the index of that lock in `locks`.
    indexes: BTreeMap<String, usize>,
}

pub fn lock_document(text: &str) -> Arc<Document> {
    Document::new("the environment's lock".into(), None, text)
}

impl Origins {
    pub fn of(generation: &Generation) -> Result<Self> {
        let mut origins = Self {
            locks: Vec::new(),
            indexes: BTreeMap::new(),
        };
        for (index, install) in generation.installs.iter().enumerate() {
            let lock = LockFile::parse(&lock_document(&install.lock))?;
            for name in install
                .packages
                .iter()
                .filter(|name| lock.packages.contains_key(*name))
            {
                origins.indexes.insert(name.clone(), index);
            }
            origins.locks.push(lock);
        }
        Ok(origins)
    }

    /// A member's lock, and the member's entry in that lock. A member from `develop` has no lock.
    pub fn get(&self, name: &str) -> Option<(&LockFile, &LockedPackage)> {
        let lock = &self.locks[*self.indexes.get(name)?];
        Some((lock, &lock.packages[name]))
    }
}
