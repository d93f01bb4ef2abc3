//! What every record says of its JVM.

use crate::class_path::Launch;
use stackglot_model::{Record, Trigger};
use std::path::Path;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};

/// How many arguments are looked at for a script.
const MAX_ARGUMENTS: usize = 32;

static PID: LazyLock<u32> = LazyLock::new(std::process::id);
static STARTED: OnceLock<u64> = OnceLock::new();
static MAIN: OnceLock<Option<Arc<str>>> = OnceLock::new();

pub(crate) fn note_start() {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    STARTED.get_or_init(|| now.as_millis() as u64);
}

/// It looks at files.
pub(crate) fn note_launch(launch: &Launch) {
    MAIN.get_or_init(|| main(launch).map(Arc::from));
}

/// One event of this JVM, of which nothing else is known.
pub(crate) fn record(policy: Arc<str>, trigger: Trigger) -> Record {
    Record {
        main: MAIN.get().cloned().flatten(),
        started: STARTED.get().copied().filter(|_| trigger == Trigger::Live),
        ..Record::new(*PID, policy, trigger)
    }
}

/// The main class or jar, and the first argument that is a file, as a script is. Any other may be a secret.
fn main(Launch { class_path, command }: &Launch) -> Option<String> {
    // With `-jar` the class path is that jar, whose path may have spaces.
    let jar = command
        .strip_prefix(class_path)
        .filter(|rest| !class_path.is_empty() && (rest.is_empty() || rest.starts_with(' ')));
    let (main, arguments) = match jar {
        Some(arguments) => (&**class_path, arguments),
        None => command.split_once(' ').unwrap_or((command, "")),
    };
    let script = arguments.split(' ').take(MAX_ARGUMENTS).find(|it| Path::new(it).is_file());
    let names = [main].into_iter().chain(script).filter_map(|path| path.rsplit('/').next());
    Some(names.collect::<Vec<_>>().join(" ")).filter(|names| !names.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_class_or_jar_is_named_with_its_script_and_no_other_argument() {
        let named = |class_path: &str, command: &str| {
            main(&Launch { class_path: class_path.into(), command: command.into() })
        };
        assert_eq!(named("lib", "shop.Main --password hunter2").unwrap(), "shop.Main");
        assert_eq!(
            named("/my apps/ruby.jar", "/my apps/ruby.jar -I src src/lib.rs 7").unwrap(),
            "ruby.jar lib.rs"
        );
        assert_eq!(named("", "shop/shop.Main").unwrap(), "shop.Main");
        assert_eq!(named("", ""), None);
    }
}
