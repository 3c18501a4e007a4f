//! How large a source may be.

use anyhow::{Result, ensure};
use indicatif::HumanBytes;

const DOWNLOAD_BYTES: u64 = 16 << 30;
const UNPACKED_BYTES: u64 = 64 << 30;
const ENTRIES: u64 = 4_000_000;

pub fn admit_download(bytes: u64) -> Result<()> {
    let limit = HumanBytes(DOWNLOAD_BYTES);
    ensure!(
        bytes <= DOWNLOAD_BYTES,
        "the file is larger than the limit of {limit}"
    );
    Ok(())
}

/// What an archive has been found to hold so far.
#[derive(Default)]
pub struct Unpacked {
    entries: u64,
    bytes: u64,
}

impl Unpacked {
    /// Called with what a header states, before any of that is written.
    pub fn admit(&mut self, entries: u64, bytes: u64) -> Result<()> {
        self.entries = self.entries.saturating_add(entries);
        self.bytes = self.bytes.saturating_add(bytes);
        ensure!(
            self.entries <= ENTRIES,
            "it has more entries than the limit of {ENTRIES}"
        );
        let limit = HumanBytes(UNPACKED_BYTES);
        ensure!(
            self.bytes <= UNPACKED_BYTES,
            "it unpacks to more than the limit of {limit}"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_and_sizes_add_up_to_their_limits() {
        for (entries, bytes, cause) in [(1, 0, "more entries"), (0, 1, "unpacks to more")] {
            let mut unpacked = Unpacked::default();
            unpacked.admit(ENTRIES, UNPACKED_BYTES).unwrap();
            assert!(
                unpacked
                    .admit(entries, bytes)
                    .unwrap_err()
                    .to_string()
                    .contains(cause)
            );
        }
    }
}
