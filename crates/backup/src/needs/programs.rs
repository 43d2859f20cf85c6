//! Whether a job's commands have their programs. None is run.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Finding, Need};
use crate::commands::Commands;

pub(super) fn check(Commands { before, after, directory, .. }: &Commands) -> impl Iterator<Item = Finding> {
    [("before", before), ("after", after)].into_iter().filter_map(|(key, words)| {
        let program = words.as_ref()?.first().filter(|program| !is_found(program, directory))?;
        let text = format!("`{key}` names {program:?}, and there is no such program that can be run");
        Some(Need::Commands.failed(text, "install it and make it executable, or give its full path"))
    })
}

fn is_found(program: &str, directory: &Path) -> bool {
    let is_program = |above: &Path| {
        above.join(program).metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return is_program(directory);
    }
    let search_path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    std::env::split_paths(&search_path).any(|above| is_program(&directory.join(above)))
}
