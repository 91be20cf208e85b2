//! The mark: a hard `RLIMIT_LOCKS`, which Linux no longer enforces, lowered to a value of the
//! lineage's own. Every descendant inherits it, and only a privileged one can raise it.
//!
//! ```text
//! 01011 | 33 random bits | 26 ones           a lineage; it owns every value with its first 38 bits
//! 01011 | the same bits  | 26 random bits    a lineage of a daemon that runs inside that one
//! ```

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

/// The top five bits of every mark, which no administrator's limit is likely to have.
const TAG: u64 = 0b01011 << 59;
const TAG_BITS: u64 = 0b11111 << 59;
/// The low bits, which tell apart the lineages of a daemon that runs inside another lineage.
const INNER_BITS: u64 = (1 << 26) - 1;

/// The hard `RLIMIT_LOCKS` that one lineage's processes carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    limit: u64,
    /// This is false where the inherited limit left no room. Such a mark clears bystanders, but claims nobody.
    unique: bool,
}

/// What a process's limit says about its place in one lineage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    /// The process is a member.
    Claims,
    /// The process cannot have inherited its limit from this lineage.
    Clears,
    /// The limit says nothing either way.
    Silent,
}

fn is_mark(limit: u64) -> bool {
    limit & TAG_BITS == TAG
}

/// Whether `limit` is the mark of a lineage that lies inside no other.
fn is_outer(limit: u64) -> bool {
    is_mark(limit) && limit & INNER_BITS == INNER_BITS
}

impl Mark {
    /// Draws a new mark that this process's children are allowed to take.
    pub fn allocate() -> Self {
        Self::under(getrlimit(Resource::Locks).maximum.unwrap_or(u64::MAX), crate::random())
    }

    fn under(ceiling: u64, random: u64) -> Self {
        if ceiling > TAG | !TAG_BITS {
            Self { limit: TAG | (random & !TAG_BITS) | INNER_BITS, unique: true }
        } else if is_outer(ceiling) {
            Self { limit: (ceiling & !INNER_BITS) | (random % INNER_BITS), unique: true }
        } else if is_mark(ceiling) {
            // Any lower value may be a sibling's.
            Self { limit: ceiling, unique: false }
        } else {
            Self { limit: ceiling.saturating_sub(1), unique: false }
        }
    }

    /// Marks this process and all that it will start.
    pub fn apply(self) -> std::io::Result<()> {
        let limit = Some(self.limit);
        Ok(setrlimit(Resource::Locks, Rlimit { current: limit, maximum: limit })?)
    }

    /// Whether this crate could have drawn the mark. A record with any other could claim strangers.
    pub fn is_well_formed(self) -> bool {
        !self.unique || is_mark(self.limit)
    }

    /// Says what a process's hard `RLIMIT_LOCKS` tells of its place in this mark's lineage.
    pub fn read(self, limit: u64) -> Reading {
        let owned = limit == self.limit || (is_outer(self.limit) && limit | INNER_BITS == self.limit);
        match (owned, self.unique) {
            (true, true) => Reading::Claims,
            (false, _) if limit > self.limit || is_mark(limit) => Reading::Clears,
            _ => Reading::Silent,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_mark_never_needs_a_limit_raised(ceiling: u64, random: u64) {
            let mark = Mark::under(ceiling, random);
            prop_assert!(mark.limit <= ceiling && mark.is_well_formed());
        }

        #[test]
        fn a_lineage_claims_the_lineages_nested_in_it_and_not_the_reverse(a: u64, b: u64) {
            let outer = Mark::under(u64::MAX, a);
            let inner = Mark::under(outer.limit, b);
            let innermost = Mark::under(inner.limit, a);
            prop_assert_eq!(outer.read(inner.limit), Reading::Claims);
            prop_assert_eq!(outer.read(innermost.limit), Reading::Claims);
            prop_assert_eq!(inner.read(outer.limit), Reading::Clears);
            prop_assert_eq!(innermost.read(inner.limit), Reading::Silent);
        }
    }

    #[test]
    fn other_marks_and_untouched_limits_clear_and_other_values_say_nothing() {
        let [low, high] = [1 << 30, 2 << 30].map(|random| Mark::under(u64::MAX, random));
        assert_eq!(low.read(high.limit), Reading::Clears);
        assert_eq!(high.read(low.limit), Reading::Clears);
        assert_eq!(high.read(u64::MAX), Reading::Clears);
        assert_eq!(high.read(1024), Reading::Silent);
    }

    #[test]
    fn under_an_administrators_limit_a_mark_still_clears_bystanders() {
        let mark = Mark::under(1024, 7);
        assert_eq!(mark.read(1024), Reading::Clears);
        assert_eq!(mark.read(mark.limit), Reading::Silent);
    }
}
