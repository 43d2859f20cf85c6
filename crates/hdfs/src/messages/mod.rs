//! The fields of HDFS's protobuf messages that this client uses.

/// Declares messages with one line for each field: its number, name, Rust type and wire type.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $tag:literal $field:ident: $type:ty = ($($wire:tt)*),)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $($(#[$field_doc])* #[prost($($wire)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

mod blocks;
mod calls;
mod edits;
mod health;
mod inodes;
mod snapshots;
mod transfer;

pub use blocks::*;
pub use calls::*;
pub use edits::*;
pub use health::*;
pub use inodes::*;
pub use snapshots::*;
pub use transfer::*;
