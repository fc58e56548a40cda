//! Finds a constant among those of a code object. Scanning for each would be quadratic.

use alloc::vec::Vec;
use core::hash::BuildHasher;

use rustpython_compiler_core::bytecode::ConstantData;

use crate::IndexMap;

/// Up to here, scanning is quicker.
const FEW: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct ConstantIndex {
    /// For each digest, the last constant that has it.
    last: IndexMap<u64, usize>,
    /// For each constant seen so far, the one before it that has the same digest.
    previous: Vec<Option<usize>>,
}

impl ConstantIndex {
    /// Between calls, `constants` may only have grown.
    pub(super) fn position(
        &mut self,
        constants: &[ConstantData],
        wanted: &ConstantData,
        is_same: impl Fn(&ConstantData, &ConstantData) -> bool,
    ) -> Option<usize> {
        if constants.len() <= FEW {
            return constants.iter().position(|constant| is_same(constant, wanted));
        }
        for (position, added) in constants.iter().enumerate().skip(self.previous.len()) {
            let digest = self.digest(added);
            self.previous.push(self.last.insert(digest, position));
        }
        let last = self.last.get(&self.digest(wanted)).copied();
        core::iter::successors(last, |position| self.previous[*position])
            .find(|position| is_same(&constants[*position], wanted))
    }

    /// Constants that the compiler may take for the same have the same digest.
    fn digest(&self, constant: &ConstantData) -> u64 {
        let hasher = self.last.hasher();
        let digests = |parts: &[ConstantData]| parts.iter().map(|part| self.digest(part)).collect::<Vec<_>>();
        match constant {
            ConstantData::Tuple { elements } => hasher.hash_one(digests(elements)),
            ConstantData::Slice { elements } => hasher.hash_one(digests(&elements[..])),
            ConstantData::Frozenset { elements } => {
                let mut members = digests(elements);
                members.sort_unstable();
                members.dedup();
                hasher.hash_one(members)
            }
            ConstantData::Code { code } => {
                hasher.hash_one((code.first_line_number, &code.qualname, &code.linetable))
            }
            _ => hasher.hash_one(constant),
        }
    }
}
