//! DistCp's flags and properties as the engine's options.

use std::num::{NonZeroU64, NonZeroUsize};

use copy::{Asked, Comparison, Keeping, Mode, Options};
use hadoop::Config;

use crate::Arguments;
use crate::exit::Result;

const DEFAULT_MAPS: usize = 20;
const DEFAULT_MIB_FOR_A_MAP: f64 = 100.0;

pub(crate) fn maps(arguments: &Arguments) -> usize {
    arguments.maps.map_or(DEFAULT_MAPS, |maps| maps.max(1) as usize)
}

/// In MiB a second. DistCp's default holds only once a script has shown that it cares for the load.
pub(crate) fn rate_of_a_map(arguments: &Arguments, config: &Config) -> Result<Option<f64>> {
    let configured = config.parse::<f64>("distcp.map.bandwidth.mb")?.filter(|rate| *rate > 0.0);
    Ok(arguments.bandwidth.or(configured).or(arguments.maps.map(|_| DEFAULT_MIB_FOR_A_MAP)))
}

pub(crate) fn whole_bytes(mib: f64) -> Option<NonZeroU64> {
    NonZeroU64::new((mib * f64::from(1 << 20)).ceil() as u64)
}

pub(crate) fn bandwidth(arguments: &Arguments, config: &Config, maps: usize) -> Result<copy::Bandwidth> {
    Ok(copy::Bandwidth::new(rate_of_a_map(arguments, config)?.and_then(|rate| whole_bytes(rate * maps as f64))))
}

pub(crate) fn for_the_copy(arguments: &Arguments, config: &Config, copies_top: bool) -> Result<Options> {
    Ok(Options {
        mode: if arguments.has("dry-run") { Mode::DryRun } else { Mode::Copy },
        comparison: comparison(arguments, config)?,
        never_append: !arguments.has("append"),
        keeping: Keeping::Only(Asked::new(arguments.attributes.iter().copied(), copies_top, config.umask()?)),
        delete: arguments.has("delete"),
        ignore_unreadable: arguments.has("i"),
        // A zone's checksums are of its ciphertext, so DistCp decrypts only with this flag.
        allow_decrypt: arguments.has("skipcrccheck"),
        skip_space_check: arguments.allowance.is_some(),
        allowance: arguments.allowance,
        bandwidth: bandwidth(arguments, config, maps(arguments))?,
        most_files_at_once: arguments.maps.and(NonZeroUsize::new(maps(arguments))),
        ..for_own_files(config)?
    })
}

/// For logs and listings, which replace any of their names.
pub(crate) fn for_own_files(config: &Config) -> Result<Options> {
    Ok(Options {
        comparison: Comparison::Nothing,
        keeping: Keeping::Only(Asked::new([], false, config.umask()?)),
        shares_target: true,
        allow_overlap: true,
        allow_mass_delete: true,
        delete_while_changing: true,
        skip_trash: true,
        ..Options::default()
    })
}

fn comparison(arguments: &Arguments, config: &Config) -> Result<Comparison> {
    Ok(match () {
        () if arguments.has("overwrite") => Comparison::Nothing,
        () if !arguments.has("update") => Comparison::Existence,
        () if !arguments.has("skipcrccheck") => Comparison::Checksum,
        () if config.flag("distcp.update.modification.time")?.unwrap_or(true) => Comparison::SizeAndAge,
        () => Comparison::Size,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_held_to_the_product_of_its_maps_and_their_bandwidth() {
        let limits = |flags: &[&str]| {
            let words: Vec<_> = [flags, &["a", "b"]].concat().into_iter().map(str::to_owned).collect();
            let options = for_the_copy(&Arguments::parse(&words).unwrap(), &Config::default(), true).unwrap();
            (options.most_files_at_once.map(usize::from), options.bandwidth.rate().map(|rate| rate.get() >> 10))
        };
        assert_eq!(limits(&[]), (None, None));
        assert_eq!(limits(&["-m", "3", "-bandwidth", "0.5"]), (Some(3), Some(1536)));
        assert_eq!(limits(&["-m", "0"]), (Some(1), Some(100 << 10)));
        assert_eq!(limits(&["-bandwidth", "1"]), (None, Some(20 << 10)));
    }
}
