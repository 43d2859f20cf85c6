//! The umask, in octal or as in `u=rwx,g=rx,o=`.

use super::{Config, ConfigError};

impl Config {
    pub fn umask(&self) -> Result<u16, ConfigError> {
        let parse = |text: &str| u16::from_str_radix(text, 8).ok().or_else(|| symbolic(text)).filter(|it| *it <= 0o777);
        Ok(self.read("fs.permissions.umask-mode", "a umask such as 022 or u=rwx,g=rx,o=", parse)?.unwrap_or(0o022))
    }
}

/// The clauses say what is allowed, beginning from nothing.
fn symbolic(text: &str) -> Option<u16> {
    let mut allowed = 0;
    for clause in text.split(',').map(str::trim) {
        let (who, what) = clause.split_at(clause.find(['+', '-', '='])?);
        let bits = |letters: &str, known: &[(char, u16)]| {
            letters.chars().try_fold(0, |all, letter| Some(all | known.iter().find(|it| it.0 == letter)?.1))
        };
        let who =
            bits(if who.is_empty() { "a" } else { who }, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
        let rights = bits(&what[1..], &[('r', 0o444), ('w', 0o222), ('x', 0o111)])? & who;
        allowed = match &what[..1] {
            "+" => allowed | rights,
            "-" => allowed & !rights,
            _ => allowed & !who | rights,
        };
    }
    Some(!allowed & 0o777)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_one_umask() {
        let umask = |text: &str| {
            let mut config = Config::default();
            config.set("fs.permissions.umask-mode", text);
            config.umask().ok()
        };
        assert_eq!(["027", "0027", "27", "u=rwx,g=rx,o=", "a+rwx, g-w, o-rwx"].map(umask), [Some(0o027); 5]);
        assert_eq!(["888", "7777", "u=q", "x"].map(umask), [None; 4]);
    }
}
