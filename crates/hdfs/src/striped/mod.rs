//! Erasure-coded files. What the NameNode calls a block is then a group of internal blocks: cells of the file go round
//! its data blocks, and each such round, a stripe, adds one cell to each parity block.

mod code;
mod digest;
mod geometry;
mod policy;
mod read;
mod write;

pub(crate) use digest::group_crc;
pub(crate) use policy::Striping;
pub(crate) use read::read_group;
pub(crate) use write::write_group;
