//! The conditions of scalar and vector comparisons.

use anyhow::Result;

/// The outcomes for which a condition holds.
#[derive(Clone, Copy)]
pub struct Comparison {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Comparison {
    pub fn named(name: &str) -> Result<Self> {
        let ordered = |less, equal, greater| Self {
            less,
            equal,
            greater,
            unordered: false,
        };
        Ok(match name {
            "lt" => ordered(true, false, false),
            "le" => ordered(true, true, false),
            "eq" => ordered(false, true, false),
            "ge" => ordered(false, true, true),
            "gt" => ordered(false, false, true),
            "lg" | "ne" => ordered(true, false, true),
            "o" => ordered(true, true, true),
            "u" => Self::named("o")?.negated(),
            "nlt" | "nle" | "neq" | "nge" | "ngt" | "nlg" => Self::named(&name[1..])?.negated(),
            _ => super::unknown()?,
        })
    }

    fn negated(self) -> Self {
        Self {
            less: !self.less,
            equal: !self.equal,
            greater: !self.greater,
            unordered: !self.unordered,
        }
    }

    /// Has no branch, so that a loop over lanes vectorises.
    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        (less & self.less)
            | (equal & self.equal)
            | (greater & self.greater)
            | (!(less | equal | greater) & self.unordered)
    }
}
