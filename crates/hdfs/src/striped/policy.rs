//! From the policy that a NameNode names to its geometry and its code.

use std::sync::Arc;

use super::code::Code;
use super::geometry::Geometry;
use crate::messages::ErasurePolicy;
use crate::{Error, Result};

/// A directory with this policy has replicated files, whatever its parent has.
const REPLICATION: u32 = 0;
/// A NameNode sends only the id of these. Each has its codec, and its numbers of data and parity blocks.
const BUILT_IN: [(u32, &str, usize, usize); 5] =
    [(1, "rs", 6, 3), (2, "rs", 3, 2), (3, "rs-legacy", 6, 3), (4, "xor", 2, 1), (5, "rs", 10, 4)];
const BUILT_IN_CELL: u64 = 1 << 20;
/// A block's index is the low four bits of its id.
const MOST_BLOCKS: usize = 16;

pub(crate) struct Striping {
    pub geometry: Geometry,
    pub(super) code: Code,
    pub(super) policy: ErasurePolicy,
}

impl Striping {
    /// Nothing for a replicated file.
    pub fn of(policy: Option<&ErasurePolicy>) -> Result<Option<Arc<Striping>>> {
        let Some((policy, name)) = policy.and_then(|policy| Some((policy, policy.name()?))) else { return Ok(None) };
        let striping = policy.definition().and_then(|(codec, geometry)| {
            let is_possible = geometry.cell > 0 && geometry.width() <= MOST_BLOCKS;
            let code = is_possible.then(|| Code::new(codec, geometry.data, geometry.parity))??;
            Some(Arc::new(Striping { geometry, code, policy: policy.clone() }))
        });
        striping.map(Some).ok_or(Error::UnknownPolicy(name))
    }

    /// The bytes of one stripe with its parity.
    pub fn stripe_memory(&self) -> u64 {
        self.geometry.cell * self.geometry.width() as u64
    }
}

impl ErasurePolicy {
    /// As Hadoop shows it, which unlike the id is the same on every cluster. Nothing if it stands for replication.
    pub fn name(&self) -> Option<String> {
        (self.id != REPLICATION).then(|| match self.definition() {
            Some((codec, Geometry { data, parity, cell })) => {
                format!("{}-{data}-{parity}-{}k", codec.to_uppercase(), cell >> 10)
            }
            None => format!("number {}", self.id),
        })
    }

    fn definition(&self) -> Option<(&str, Geometry)> {
        if let Some((_, codec, data, parity)) = BUILT_IN.into_iter().find(|known| known.0 == self.id) {
            return Some((codec, Geometry { data, parity, cell: BUILT_IN_CELL }));
        }
        let (schema, cell) = (self.schema.as_ref()?, self.cell?.into());
        Some((&schema.codec, Geometry { data: schema.data as usize, parity: schema.parity as usize, cell }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::ErasureSchema;

    #[test]
    fn a_policy_that_cannot_be_followed_is_refused_by_name() {
        let refusal = |codec: &str, data, parity, cell| {
            let schema = Some(Box::new(ErasureSchema { codec: codec.into(), data, parity }));
            Striping::of(Some(&ErasurePolicy { id: 65, schema, cell: Some(cell) })).err().map(|it| it.to_string())
        };
        assert_eq!(refusal("rs", 12, 4, 1024), None);
        assert!(refusal("hhxor", 6, 3, 2048).unwrap().contains("HHXOR-6-3-2k"));
        for (data, parity, cell) in [(0, 1, 1024), (2, 0, 1024), (2, 1, 0), (14, 3, 1024)] {
            assert!(refusal("rs", data, parity, cell).is_some() && refusal("xor", data, parity, cell).is_some());
        }
    }
}
