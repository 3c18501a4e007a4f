//! Which GPUs run the code of a target.

use super::{Target, processors};

impl Target {
    /// This processor in these modes, as far as it has them.
    pub fn in_mode(&self, sramecc: Option<bool>, xnack: Option<bool>) -> Self {
        let has = |feature| processors::has_feature(self.processor, feature);
        let (sramecc, xnack) = (
            sramecc.filter(|_| has("sramecc")),
            xnack.filter(|_| has("xnack")),
        );
        Self {
            processor: self.processor,
            sramecc,
            xnack,
        }
    }

    /// The real processors that a generic target stands for, or else this target.
    pub fn members(&self) -> impl Iterator<Item = Self> {
        processors::members(self.processor).map(|processor| Self { processor, ..*self })
    }

    /// Every way to settle the features that this id leaves open.
    pub fn modes(&self) -> Vec<Self> {
        let either = |setting: Option<bool>| [false, true].map(|on| setting.or(Some(on)));
        let with = |sramecc| either(self.xnack).map(|xnack| self.in_mode(sramecc, xnack));
        let mut modes = either(self.sramecc).map(with).concat();
        modes.sort();
        modes.dedup();
        modes
    }

    /// Whether code for this target runs on `gpu`, which is one of a processor's `modes`.
    pub fn runs_on(&self, gpu: &Self) -> bool {
        processors::members(self.processor).any(|member| member == gpu.processor)
            && self.sramecc.is_none_or(|on| gpu.sramecc == Some(on))
            && self.xnack.is_none_or(|on| gpu.xnack == Some(on))
    }
}
