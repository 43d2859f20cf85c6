//! Configuration files mean here what they mean to Hadoop.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::{Duration, Instant};

use hadoop::{Config, ConfigError};

const OPEN: &str = r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude">"#;

fn site(body: &str) -> String {
    format!("{OPEN}\n{body}\n</configuration>")
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

fn include(href: &str) -> String {
    format!(r#"<xi:include href="{href}"/>"#)
}

fn load(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Result<Config, ConfigError> {
    let dir = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = dir.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    Config::load(dir.path())
}

fn core(text: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
    load(&[("core-site.xml", text)])
}

fn with(pairs: &[(&str, &str)]) -> Config {
    let mut config = Config::default();
    pairs.iter().for_each(|(key, value)| config.set(key, *value));
    config
}

fn value(config: &Config, key: &str) -> String {
    config.get(key).unwrap().unwrap_or_else(|| "(none)".into())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ConfigError>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_missing_file_is_fine_but_a_missing_directory_is_not() {
    let dir = tempfile::tempdir().unwrap();
    assert_eq!(Config::load(dir.path()).unwrap().keys_with_prefix("").count(), 0);
    assert_refused(Config::load(&dir.path().join("absent")), "HADOOP_CONF_DIR");
}

#[test]
fn every_way_to_write_a_property_is_read() {
    let config = core(site(
        r#"<property><name> padded
           </name><value>
             x </value><description>a <b>note</b></description></property>
           <property name="attributes" value="y"/>
           <configuration><property><value>a<!-- c -->&amp;<![CDATA[<b>]]></value><name>mixed</name></property>
           </configuration>
           <property><name>attributes</name><value/></property>
           <property><value>nameless</value></property>"#,
    ))
    .unwrap();
    assert_eq!(["padded", "attributes", "mixed"].map(|key| value(&config, key)), ["x", "y", "a&<b>"]);
    assert_eq!(config.keys_with_prefix("").count(), 3);
    assert_eq!(config.keys_with_prefix("m").collect::<Vec<_>>(), ["mixed"]);
}

#[test]
fn encodings_and_line_ends_are_undone() {
    let text = site(&property("k", "é,\r\nb")).replace(">\n", ">\r\n");
    let marked = format!("\u{feff}<?xml version=\"1.0\"?>{text}");
    let latin1 = format!("<?xml version='1.0' encoding='ISO-8859-1'?>{text}").chars().map(|c| c as u8).collect();
    let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [marked.into_bytes(), latin1, little, big] {
        assert_eq!(value(&core(bytes).unwrap(), "k"), "é,\nb");
    }
}

#[test]
fn entities_are_expanded() {
    let doctype = r#"<!DOCTYPE configuration [<!ENTITY host "nn"><!ENTITY more SYSTEM "more.xml">]>"#;
    let main = format!("{doctype}{}", site(&(property("a", "&host;:1") + "&more;")));
    let config = load(&[("core-site.xml", main), ("more.xml", property("b", "2"))]).unwrap();
    assert_eq!([value(&config, "a"), value(&config, "b")], ["nn:1", "2"]);
}

#[test]
fn includes_resolve_and_fall_back_only_when_missing() {
    let guarded = |href, key| {
        format!(r#"<xi:include href="{href}"><xi:fallback>{}</xi:fallback></xi:include>"#, property(key, "fallback"))
    };
    let elsewhere = tempfile::tempdir().unwrap();
    fs::write(elsewhere.path().join("a b.xml"), site(&property("url", "3"))).unwrap();
    let url = include(&format!("file://{}/a%20b.xml", elsewhere.path().display()));
    let config = load(&[
        ("core-site.xml", site(&(guarded("sub/one.xml", "unused") + &guarded("absent.xml", "used") + &url))),
        ("sub/one.xml", site(&(include("two.xml") + &include("top.xml")))),
        ("sub/two.xml", site(&property("beside", "1"))),
        ("top.xml", property("top", "2")),
    ])
    .unwrap();
    let values = ["beside", "top", "url", "used", "unused"].map(|key| value(&config, key));
    assert_eq!(values, ["1", "2", "3", "fallback", "(none)"]);
    assert_refused(core(site(&include("absent.xml"))), "core-site.xml:2: the included file absent.xml does not exist");
}

#[test]
fn files_without_end_are_refused_quickly() {
    let began = Instant::now();
    assert_refused(core(site(&include("./core-site.xml"))), "including itself");
    assert_refused(core(site(&("<a>".repeat(20_000) + &"</a>".repeat(20_000)))), "too deeply");
    assert_refused(core(vec![b' '; 17 << 20]), "larger than");

    let name = |level| if level == 0 { "core-site.xml".to_owned() } else { format!("{level}.xml") };
    let mut doubling: Vec<_> = (0..25).map(|level| (name(level), site(&include(&name(level + 1)).repeat(2)))).collect();
    doubling.push((name(25), site("")));
    assert_refused(load(&doubling), "files are included");

    let nested: String = (1..10).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    assert_refused(core(format!("<!DOCTYPE c [<!ENTITY e0 'ha'>{nested}]>{}", site("&e9;"))), "entity");
    let wide = format!("<!DOCTYPE c [<!ENTITY e '{}'>]>{}", "x".repeat(100_000), site(&"&e;".repeat(100_000)));
    assert_refused(core(wide), "too much text");
    assert!(began.elapsed() < Duration::from_secs(20));
}

#[test]
fn errors_name_the_place_and_keep_values_to_themselves() {
    assert_refused(core(site("\n<property></configuration>")), "core-site.xml:3: this is not well-formed XML");
    let config = core(site(&property("password", "hunter2"))).unwrap();
    let wrong_kind = config.parse::<u32>("password").unwrap_err();
    assert!(wrong_kind.to_string().contains("core-site.xml:2"));
    let ampersand = core(site(&property("password", "x&hunter2;"))).unwrap_err();
    assert!(!format!("{config:?} {wrong_kind} {wrong_kind:?} {ampersand}").contains("hunter2"));
}

#[test]
fn variables_expand_by_hadoops_rules() {
    let package = env!("CARGO_PKG_NAME");
    for (raw, expanded) in [
        ("${a}/${b}", "1/11"),
        ("${key.${a}}", "nested"),
        ("${fs.default.name}", "hdfs://nn"),
        ("${a}${unbound}${a}", "1${unbound}${a}"),
        ("${a}${k}", "${a}${k}"),
        ("${} ${ a} $a ${a", "${} ${ a} $a ${a"),
        ("${env.CARGO_PKG_NAME}", package),
        ("${env.CARGO_PKG_NAME:-x}", package),
        ("${env.HOWDAH_UNSET:-x-y}${env.HOWDAH_UNSET-z}", "x-yz"),
        ("${env.HOWDAH_UNSET:-}", "(none)"),
    ] {
        let known = [("a", "1"), ("b", "${a}${a}"), ("key.1", "nested"), ("fs.defaultFS", "hdfs://nn"), ("k", raw)];
        assert_eq!(value(&with(&known), "k"), expanded, "{raw}");
    }
    let account = std::process::Command::new("id").arg("-un").output().unwrap().stdout;
    assert_eq!(value(&with(&[("k", "${user.name}")]), "k").as_bytes(), account.trim_ascii());
    assert_refused(with(&[("a", "${b}"), ("b", "${a}")]).get("a"), "loop");
}

#[test]
fn typed_values_take_hadoops_spellings() {
    let one = |text| with(&[("k", text)]);
    assert_eq!(one(" a, b,,\n c\nd ").list("k").unwrap(), ["a", "b", "c", "d"]);
    assert_eq!(one("0x1F").parse::<u8>("k").unwrap(), Some(31));
    assert_eq!(one("TRUE").flag("k").unwrap(), Some(true));
    assert_refused(one("yes").flag("k"), "true or false");
    for (text, bytes) in [("512", 512), ("128m", 128 << 20), ("1G", 1 << 30), ("15e", 15 << 60)] {
        assert_eq!(one(text).size("k").unwrap(), Some(bytes));
    }
    for text in ["16e", "1.5g", "-1", "m", "1mb"] {
        assert_refused(one(text).size("k"), "128m");
    }
    let second = Duration::from_secs(1);
    for (text, millis) in [("3", 3000), ("3ms", 3), ("3S", 3000), ("2m", 120_000), ("1d", 86_400_000)] {
        assert_eq!(one(text).duration("k", second).unwrap(), Some(Duration::from_millis(millis)));
    }
    assert_refused(one("18446744073709551615d").duration("k", second), "whole number");
    assert_eq!(["0", "-1", "2000"].map(|text| one(text).timeout("k", second).unwrap().as_secs()), [1, 1, 2]);
}

#[test]
fn the_last_definition_wins_unless_an_earlier_one_is_final() {
    let keys = [["a", "a"], ["fs.defaultFS", "fs.default.name"], ["dfs.blocksize", "dfs.block.size"]];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut expected, mut finals, mut files) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        for site_file in ["core-site.xml", "hdfs-site.xml"] {
            let mut body = String::new();
            for _ in 0..random.usize(..8) {
                let names = keys[random.usize(..keys.len())];
                let text = if random.u8(..5) == 0 { String::new() } else { random.u64(..).to_string() };
                let is_final = random.u8(..5) == 0;
                if !text.is_empty() && !finals.contains(&names) {
                    expected.insert(names, text.clone());
                }
                finals.extend(is_final.then_some(names));
                let name = names[random.usize(..2)];
                let xml = property(name, &text).replace("</value>", &format!("</value><final>{is_final}</final>"));
                if random.bool() {
                    body += &xml;
                } else {
                    let part = format!("part{}.xml", files.len());
                    body += &include(&part);
                    files.push((part, site(&xml)));
                }
            }
            files.push((site_file.to_owned(), site(&body)));
        }
        let config = load(&files).unwrap();
        for names in keys {
            for name in names {
                assert_eq!(config.get(name).unwrap().as_ref(), expected.get(&names), "seed {seed}, {name}");
            }
        }
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_by_name() {
    let body = property("a", "${b}é&e;") + &property("b", "${env.HOWDAH_UNSET:-1}");
    let sound = format!("<?xml version='1.0'?><!DOCTYPE c [<!ENTITY e 'x'>]>{}", site(&body)).into_bytes();
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = sound.clone();
        let at = random.usize(..bytes.len());
        match random.u8(..3) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            _ => bytes.insert(at, *random.choice(b"<>&${}'/").unwrap()),
        }
        if let Err(error) = core(bytes).and_then(|config| config.get("a")) {
            assert!(error.to_string().contains("core-site.xml"), "seed {seed}: {error}");
        }
    }
}
