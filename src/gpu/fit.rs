//! Which GPUs run the code of a target.

use super::{
    processors::{self, Feature},
    target::Target,
};

impl Target {
    /// This processor with these settings, leaving out features that it lacks.
    pub fn in_mode(&self, sramecc: Option<bool>, xnack: Option<bool>) -> Self {
        let has = |feature| processors::has_feature(self.processor, feature);
        Self {
            processor: self.processor,
            sramecc: sramecc.filter(|_| has(Feature::Sramecc)),
            xnack: xnack.filter(|_| has(Feature::Xnack)),
        }
    }

    /// The real processors that a generic target stands for, or else this target.
    pub fn members(&self) -> impl Iterator<Item = Self> {
        processors::members(self.processor)
            .into_iter()
            .map(|processor| Self { processor, ..*self })
    }

    /// Every combination of on and off for the features that this id leaves unspecified.
    pub fn modes(&self) -> Vec<Self> {
        let mut modes = Vec::new();
        for sramecc in [false, true] {
            for xnack in [false, true] {
                modes
                    .push(self.in_mode(self.sramecc.or(Some(sramecc)), self.xnack.or(Some(xnack))));
            }
        }
        modes.sort();
        modes.dedup();
        modes
    }

    /// Whether code for this target runs on `gpu`, which is one of a processor's `modes`.
    pub fn runs_on(&self, gpu: &Self) -> bool {
        processors::members(self.processor).contains(&gpu.processor)
            && self.sramecc.is_none_or(|on| gpu.sramecc == Some(on))
            && self.xnack.is_none_or(|on| gpu.xnack == Some(on))
    }
}
