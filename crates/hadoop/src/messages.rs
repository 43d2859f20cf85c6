//! Protobuf messages, declared by the fields that a client uses.

/// Declares messages with one line for each field: its number, name, Rust type and wire type.
#[macro_export]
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
