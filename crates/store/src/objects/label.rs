//! A file's attributes as one value of object metadata. `docs/clouds.md` describes the format.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{percent_decode_str, percent_encode};

use super::request::UNRESERVED;
use crate::{AclClass, AclEntry, Described, Error, ErrorKind, Layout, Result, Time};

const VERSION: &str = "1";
const CLASSES: [(AclClass, &str); 4] =
    [(AclClass::User, "user"), (AclClass::Group, "group"), (AclClass::Mask, "mask"), (AclClass::Other, "other")];

pub(super) struct Label {
    pub described: Described,
    /// With the size, it ties the label to the bytes that it was written for.
    pub crc32c: Option<u32>,
}

pub(super) fn encode(Described { entry, extended }: &Described, size: u64, crc32c: Option<u32>) -> String {
    let escaped = |bytes| percent_encode(bytes, UNRESERVED);
    let mut text = VERSION.to_owned();
    let mut field = |name: &str, value: std::fmt::Arguments| _ = write!(text, ";{name}={value}");
    field("size", format_args!("{size}"));
    crc32c.inspect(|crc| field("crc32c", format_args!("{crc:08x}")));
    field("mode", format_args!("{:o}", entry.mode));
    field("owner", format_args!("{}", escaped(entry.owner.as_bytes())));
    field("group", format_args!("{}", escaped(entry.group.as_bytes())));
    field("mtime", format_args!("{}", entry.modified.0));
    entry.accessed.inspect(|time| field("atime", format_args!("{}", time.0)));
    entry.layout.inspect(|it| field("layout", format_args!("{}:{}", it.block_size, it.replication)));
    entry.erasure_policy.as_ref().inspect(|name| field("erasure", format_args!("{}", escaped(name.as_bytes()))));
    for AclEntry { is_default, class, name, permissions } in &extended.acl {
        let class = CLASSES.iter().find(|(known, _)| known == class).map_or("", |(_, word)| word);
        let name = escaped(name.as_deref().unwrap_or_default().as_bytes());
        field(if *is_default { "default" } else { "acl" }, format_args!("{class}:{name}:{permissions}"));
    }
    for (name, value) in &extended.xattrs {
        field("xattr", format_args!("{}:{}", escaped(name), BASE64_STANDARD_NO_PAD.encode(value)));
    }
    text
}

pub(super) fn decode(text: &str) -> Result<Label> {
    let mut fields = text.split(';');
    if fields.next() != Some(VERSION) {
        return Err(Error::new(ErrorKind::Unsupported, "its label is of a later format; use a newer howdah"));
    }
    let mut label = Label { described: Described::default(), crc32c: None };
    fields.try_for_each(|field| read_field(&mut label, field)).ok_or_else(|| {
        Error::new(ErrorKind::Corrupt, "its label is damaged; remove the metadata `howdah` from it, or copy it anew")
    })?;
    label.described.extended.acl.sort();
    label.described.entry.has_acl = !label.described.extended.acl.is_empty();
    Ok(label)
}

fn read_field(label: &mut Label, field: &str) -> Option<()> {
    let Described { entry, extended } = &mut label.described;
    let text = |escaped| percent_decode_str(escaped).decode_utf8().ok().map(String::from);
    let (name, value) = field.split_once('=')?;
    match name {
        "size" => entry.size = value.parse().ok()?,
        "crc32c" => label.crc32c = Some(u32::from_str_radix(value, 16).ok()?),
        "mode" => entry.mode = u16::from_str_radix(value, 8).ok().filter(|mode| *mode <= 0o7777)?,
        "owner" => entry.owner = text(value)?,
        "group" => entry.group = text(value)?,
        "mtime" => entry.modified = Time(value.parse().ok()?),
        "atime" => entry.accessed = Some(Time(value.parse().ok()?)),
        "erasure" => entry.erasure_policy = Some(text(value)?.into()),
        "layout" => {
            let (block_size, replication) = value.split_once(':')?;
            entry.layout =
                Some(Layout { block_size: block_size.parse().ok()?, replication: replication.parse().ok()? });
        }
        "acl" | "default" => {
            let [class, who, permissions] = value.split(':').collect::<Vec<_>>()[..] else { return None };
            extended.acl.push(AclEntry {
                is_default: name == "default",
                class: CLASSES.iter().find(|(_, word)| *word == class)?.0,
                name: Some(text(who)?).filter(|who| !who.is_empty()),
                permissions: permissions.parse().ok().filter(|bits| *bits <= 7)?,
            });
        }
        "xattr" => {
            let (name, value) = value.split_once(':')?;
            extended.xattrs.insert(percent_decode_str(name).collect(), BASE64_STANDARD_NO_PAD.decode(value).ok()?);
        }
        _ => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = "1;size=5;crc32c=0000beef;mode=1750;owner=j%C3%BC%3Brgen;group=a%20b;mtime=-1;atime=2;\
                          layout=1024:3;erasure=RS-6-3-1024k;acl=user:b%3Aob:5;default=mask::7;xattr=user.%FF:AAE";

    #[test]
    fn a_stored_label_keeps_its_meaning() {
        let Label { described, crc32c } = decode(STORED).unwrap();
        assert_eq!((&*described.entry.owner, described.entry.mode, crc32c), ("jü;rgen", 0o1750, Some(0xbeef)));
        assert_eq!(described.extended.xattrs[&b"user.\xff"[..]], [0, 1]);
        assert_eq!(encode(&described, 5, crc32c), STORED);
    }

    #[test]
    fn a_later_field_is_passed_over_and_a_later_format_or_damage_is_not() {
        let kind = |text| decode(text).err().map(|error| error.kind);
        assert_eq!(kind("1;size=1;colour=red"), None);
        assert_eq!(kind("2;size=1"), Some(ErrorKind::Unsupported));
        assert_eq!(kind("1;mode=9"), Some(ErrorKind::Corrupt));
    }
}
