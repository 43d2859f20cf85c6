//! DistCp's flags, read as its parser reads them. They have one dash or two, and end at the first path.

use std::collections::HashMap;
use std::str::FromStr;

use copy::{Amount, Attribute};

use crate::exit::{Code, Result, Stop};
use crate::generic::{self, Generic};

pub const USAGE: &str = include_str!("usage.txt");

/// By the number of values that each takes.
const FLAGS: [&str; 3] = [
    "i v update overwrite append delete skipcrccheck atomic async direct useiterator updateRoot dry-run json help h",
    "p m f log tmp filters xtrack strategy bandwidth numListstatusThreads blocksperchunk copybuffersize filelimit \
     sizelimit mapredSslConf on workers queue",
    "diff rdiff",
];
const NEEDS: [(&str, &[&str]); 6] = [
    ("delete", &["update", "overwrite"]),
    ("append", &["update"]),
    ("diff", &["update"]),
    ("rdiff", &["update"]),
    ("tmp", &["atomic"]),
    ("v", &["log"]),
];
const CLASHES: [(&str, &str); 12] = [
    ("update", "overwrite"),
    ("update", "atomic"),
    ("append", "skipcrccheck"),
    ("diff", "delete"),
    ("rdiff", "delete"),
    ("diff", "rdiff"),
    ("atomic", "filelimit"),
    ("atomic", "sizelimit"),
    ("diff", "filelimit"),
    ("diff", "sizelimit"),
    ("rdiff", "filelimit"),
    ("rdiff", "sizelimit"),
];
const BARE_P: &str = "rbugpct";

#[derive(Debug, Default)]
pub struct Arguments {
    pub(crate) generic: Generic,
    flags: HashMap<&'static str, Vec<String>>,
    pub(crate) sources: Vec<String>,
    pub(crate) target: String,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) maps: Option<i32>,
    pub(crate) bandwidth: Option<f64>,
    pub(crate) allowance: Option<Amount>,
}

fn invalid(cause: impl std::fmt::Display) -> Stop {
    Code::Invalid.because(format_args!("{cause}; see howdah distcp --help"))
}

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Arguments> {
        let (generic, mut words) = Generic::parse(words)?;
        let mut arguments = Arguments { generic, ..Arguments::default() };
        while let Some(word) = words.first().filter(|word| is_flag(word)) {
            words = arguments.take_flag(word, &words[1..])?;
        }
        if arguments.wants_help() {
            return Ok(arguments);
        }
        arguments.take_paths(words)?;
        arguments.read_values()?;
        arguments.check_combination()?;
        Ok(arguments)
    }

    pub fn wants_help(&self) -> bool {
        self.has("help") || self.has("h")
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains_key(flag)
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        Some(self.flags.get(flag)?.first()?.trim())
    }

    pub(crate) fn pair(&self, flag: &str) -> Option<(&str, &str)> {
        let [first, second] = &self.flags.get(flag)?[..] else { return None };
        Some((first, second))
    }

    pub(crate) fn config(&self) -> Result<hadoop::Config> {
        self.generic.config(self.value("mapredSslConf"))
    }

    /// Whether a source directory stands for what is in it.
    pub(crate) fn syncs(&self) -> bool {
        self.has("update") || self.has("overwrite")
    }

    fn take_flag<'a>(&mut self, word: &str, mut rest: &'a [String]) -> Result<&'a [String]> {
        let (name, attached) = split_flag(word);
        // A flag of one letter can have its value attached, as in -m20.
        let short = word.get(1..2).filter(|letter| ["p", "m", "f"].contains(letter)).zip(word.get(2..));
        let (flag, count, attached) = match (find(name), short) {
            (Some(("p", _)), _) => ("p", 1, attached.or(Some(BARE_P))),
            (Some((flag, count)), _) if count > 0 || attached.is_none() => (flag, count, attached),
            _ if generic::is_option(word) => {
                return Err(invalid(format!("{} must come before DistCp's own flags", generic::shown(word))));
            }
            (_, Some((letter, value))) => (find(letter).map_or("", |(flag, _)| flag), 1, Some(value)),
            _ => return Err(invalid(format!("-{name} is no flag of DistCp"))),
        };
        let mut values = Vec::from_iter(attached.map(str::to_owned));
        while values.len() < count {
            let is_a_value = |it: &&String| !(it.trim().is_empty() || is_flag(it) && find(split_flag(it).0).is_some());
            let value = rest.split_off_first().filter(is_a_value);
            values.push(value.ok_or_else(|| invalid(format!("-{flag} lacks a value")))?.clone());
        }
        if *self.flags.entry(flag).or_insert_with(|| values.clone()) != values {
            tracing::warn!("-{flag} is given twice; as in DistCp, only the first counts");
        }
        Ok(rest)
    }

    fn take_paths(&mut self, words: &[String]) -> Result<()> {
        let paths = match words {
            [first, paths @ ..] if first == "--" => paths,
            paths => match paths.iter().find(|word| is_flag(word)).map(|word| generic::shown(word)) {
                None => paths,
                Some(flag) => {
                    return Err(Code::Invalid.because(format_args!(
                        "refused: {flag} comes after a path, and DistCp would have taken it for a path too; put it \
                         first, or write ./{flag} if that is a name"
                    )));
                }
            },
        };
        self.sources = paths.iter().map(|path| path.trim().to_owned()).collect();
        self.target = self.sources.pop().ok_or_else(|| invalid("the target is missing"))?;
        if self.target.is_empty() || self.sources.iter().any(String::is_empty) {
            return Err(invalid("a path is empty"));
        }
        match (self.has("f"), self.sources.is_empty()) {
            (true, false) => Err(invalid("-f names the sources, so only the target may follow")),
            (false, true) => Err(invalid("name a source and a target")),
            _ => Ok(()),
        }
    }

    fn check_combination(&self) -> Result<()> {
        let is_unmet = |(flag, needs): &&(&str, &[&str])| self.has(flag) && !needs.iter().any(|it| self.has(it));
        if let Some((flag, needs)) = NEEDS.iter().find(is_unmet) {
            return Err(invalid(format!("-{flag} needs -{}", needs.join(" or -"))));
        }
        let clash = CLASHES.iter().find(|(a, b)| self.has(a) && self.has(b));
        clash.map_or(Ok(()), |(a, b)| Err(invalid(format!("-{a} and -{b} do not go together"))))
    }

    fn read_values(&mut self) -> Result<()> {
        for flag in ["numListstatusThreads", "copybuffersize"] {
            self.number::<i32>(flag)?;
        }
        self.maps = self.number("m")?;
        self.bandwidth = self.read("bandwidth", "a number above 0", |it| it.parse().ok().filter(|rate| *rate > 0.0))?;
        let limit = |flag| self.read(flag, "a number such as 500, 1230k or 891g", hadoop::parse_size);
        self.allowance = match (limit("filelimit")?, limit("sizelimit")?) {
            (None, None) => None,
            (files, bytes) => Some(Amount { files: files.unwrap_or(u64::MAX), bytes: bytes.unwrap_or(u64::MAX) }),
        };
        let attributes = self.read("p", "letters from rbugpcaxte", |letters| letters.chars().map(kept_by).collect())?;
        self.attributes = attributes.map(|each: Vec<_>| each.concat()).unwrap_or_default();
        // DistCp joins chunks block by block.
        if self.number::<i32>("blocksperchunk")?.is_some_and(|blocks| blocks > 0) {
            self.attributes.push(Attribute::BlockSize);
            self.flags.remove("append");
        }
        Ok(())
    }

    fn number<T: FromStr>(&self, flag: &str) -> Result<Option<T>> {
        self.read(flag, "a whole number", |text| text.parse().ok())
    }

    fn read<T>(&self, flag: &str, expected: &str, convert: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text| convert(text).ok_or_else(|| invalid(format!("-{flag} takes {expected}, not {text:?}")));
        self.value(flag).map(read).transpose()
    }
}

pub(crate) fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word != "-" && word != "--"
}

/// Its name, and what follows an equals sign.
pub(crate) fn split_flag(word: &str) -> (&str, Option<&str>) {
    let body = word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or(word);
    body.split_once('=').map_or((body, None), |(name, value)| (name, Some(value)))
}

fn find(name: &str) -> Option<(&'static str, usize)> {
    FLAGS.iter().enumerate().find_map(|(count, flags)| Some((flags.split(' ').find(|flag| *flag == name)?, count)))
}

/// The checksum type needs nothing done: the source's checksums travel with its bytes.
fn kept_by(letter: char) -> Option<&'static [Attribute]> {
    Some(match letter.to_ascii_lowercase() {
        'r' => &[Attribute::Replication],
        'b' | 'c' => &[Attribute::BlockSize],
        'u' => &[Attribute::Owner],
        'g' => &[Attribute::Group],
        'p' => &[Attribute::Mode],
        'a' => &[Attribute::Acl, Attribute::Mode],
        'x' => &[Attribute::XAttrs],
        't' => &[Attribute::Time],
        'e' => &[Attribute::ErasurePolicy],
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Arguments> {
        Arguments::parse(&line.split(' ').map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn a_flag_can_be_written_in_each_of_the_ways_that_distcp_takes() {
        for line in
            ["-m 7 -update a b", "-m7 --update a b", "--m=7 -update -- a b", "-Dk=v -D x=y -m 7 -m 9 -update a b"]
        {
            let read = parse(line).unwrap();
            assert!(read.maps == Some(7) && read.syncs() && read.sources == ["a"] && read.target == "b", "{line}");
        }
    }

    #[test]
    fn a_bare_p_does_not_take_the_next_word() {
        assert_eq!(parse("-p a b").unwrap().attributes, parse("-pRBUGPCT a b").unwrap().attributes);
        assert_eq!(parse("-pa a b").unwrap().attributes, [Attribute::Acl, Attribute::Mode]);
    }

    #[test]
    fn limits_count_in_powers_of_1024() {
        let limits = |line| parse(line).unwrap().allowance.map(|it| (it.files, it.bytes));
        assert_eq!(limits("-sizelimit 1230k a b"), Some((u64::MAX, 1_259_520)));
        assert_eq!(limits("-filelimit 2K -sizelimit 891g a b"), Some((2048, 956_703_965_184)));
    }

    #[test]
    fn a_mistake_is_named_and_no_property_is_shown() {
        for (line, words) in [
            ("a", "source and a target"),
            ("-f list a b", "-f names"),
            ("-frob a b", "-f names"),
            ("-nope a b", "-nope is no flag"),
            ("-pq a b", "letters"),
            ("-m many a b", "whole number"),
            ("-bandwidth 0 a b", "above 0"),
            ("-bandwidth NaN a b", "above 0"),
            ("-sizelimit 9999999e a b", "1230k"),
            ("-log -update a b", "-log lacks"),
            ("-delete a b", "needs -update or -overwrite"),
            ("-update -diff x y -delete a b", "do not go together"),
            ("a b -update", "after a path"),
            ("a b -Dkey=secret", "after a path"),
            ("-update -Dkey=secret a b", "must come before"),
        ] {
            let Stop { code, error } = parse(line).unwrap_err();
            assert!(code == Code::Invalid && error.cause.contains(words), "{line}: {error}");
            assert!(!error.cause.contains("secret"), "{error}");
        }
    }
}
