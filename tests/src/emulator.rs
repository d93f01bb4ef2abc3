//! Runs commands for aarch64 under QEMU. `scripts/test-aarch64` installs and builds what that takes.

use crate::toolchain::installed;
use crate::{Finished, Launch, Scene, target};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

/// It has the atomics of recent servers, and can sign return addresses, by a cheap algorithm.
const CPU: &str = "max,pauth-impdef=on,sve=off";
const PATIENCE: Duration = Duration::from_secs(1500);
/// The line on either side of the scene's files, which come back through the console.
const RESULTS: &str = "results";

/// How much of a machine is emulated.
#[derive(Clone, Copy, Debug)]
pub enum Emulator {
    /// The process alone, with pages of so many KiB. It cannot be traced.
    Process(u32),
    /// A machine with two processors, whose Linux has pages of so many KiB. It has no network.
    Machine(u32),
}

/// A product of the build for aarch64.
pub(crate) fn built(name: &str) -> PathBuf {
    let path = target().join("aarch64-unknown-linux-gnu").join(name);
    assert!(path.is_file(), "{} is missing; run scripts/test-aarch64", path.display());
    path
}

pub(crate) fn compiler() -> PathBuf {
    installed().join("gcc-aarch64/bin/aarch64-conda-linux-gnu-gcc")
}

impl Emulator {
    /// The `stackglot` command for aarch64.
    pub fn stackglot() -> PathBuf {
        built("debug/stackglot")
    }

    /// `root` has the C library and the JDK.
    pub(crate) fn finish(self, root: &Path, scene: &Scene, command: &Command) -> Finished {
        match self {
            Self::Process(kib) => {
                let mut qemu = scene.plain("qemu-aarch64");
                qemu.args(["-cpu", CPU, "-p", &(kib << 10).to_string(), "-L"]).arg(root);
                qemu.arg(command.get_program())
                    .args(command.get_args())
                    .start()
                    .finish_within(PATIENCE)
            }
            Self::Machine(kib) => in_machine(kib, root, scene, command),
        }
    }
}

/// The machine has the root, the scene and each file that the command names, all at their own paths.
fn in_machine(kib: u32, root: &Path, scene: &Scene, command: &Command) -> Finished {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = Vec::from_iter(words.map(|word| word.to_str().unwrap()));
    let named = words.iter().flat_map(|word| word.split([':', '=', ',', ' ', '\n'])).map(Path::new);
    let named = named.filter(|path| path.is_absolute() && path.exists() && !path.starts_with(root));
    let paths = BTreeSet::from_iter(named.chain([root, scene.root()]));
    let quoted =
        Vec::from_iter(words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))));

    let (boot, busybox) =
        (Scene::new(), ["bin", "usr/bin"].map(|it| root.join(it).join("busybox")));
    let [busybox, root, folder] =
        [busybox.iter().find(|it| it.exists()).unwrap(), root, scene.root()]
            .map(|it: &Path| it.display());
    let init = format!(
        "#!{busybox} sh\n{busybox} mkdir -p /bin /dev /proc /sys /tmp /usr\n{busybox} --install -s /bin\n\
         export PATH=/bin HOME=/tmp\nln -s {root}/lib /lib\nln -s {root}/usr/lib /usr/lib\n\
         mount -t proc none /proc\nmount -t sysfs none /sys\nmount -t devtmpfs none /dev\n\
         cd {folder}\n{} </dev/null >.stdout 2>.stderr\necho $? >.status\n\
         echo {RESULTS}\ntar cz . | base64\necho {RESULTS}\npoweroff -f\n",
        quoted.join(" ")
    );
    boot.write("init", init);
    let folders = BTreeSet::from_iter(paths.iter().flat_map(|path| path.ancestors().skip(1)));
    boot.write(
        "folders",
        folders.iter().map(|it| format!("{}\n", it.display())).collect::<String>(),
    );
    let pack = "chmod +x init && (cat folders && find \"$@\" && echo init) | cpio --quiet -o -H newc >files";
    boot.plain("sh").args(["-c", pack, "sh"]).args(paths).finish().success();

    let mut qemu = boot.plain("qemu-system-aarch64");
    qemu.args(["-M", "virt", "-cpu", CPU, "-smp", "2", "-m", "3072", "-nic", "none", "-no-reboot"]);
    qemu.args(["-display", "none", "-serial", "file:console", "-initrd", "files", "-kernel"]);
    qemu.arg(installed().join(format!("aarch64/linux-{kib}k")));
    qemu.args(["-append", "console=ttyAMA0 quiet panic=-1"])
        .start()
        .finish_within(PATIENCE)
        .success();

    let console = fs::read_to_string(boot.path("console")).unwrap().replace('\r', "");
    let results =
        console.split(&format!("{RESULTS}\n")).nth(1).unwrap_or_else(|| panic!("{console}"));
    let unpack = ["-c", "base64 -d \"$0\" | tar xzm"];
    scene.plain("sh").args(unpack).arg(boot.write(RESULTS, results)).finish().success();
    let [stdout, stderr, status] =
        [".stdout", ".stderr", ".status"].map(|name| fs::read_to_string(scene.path(name)).unwrap());
    let status = ExitStatus::from_raw(status.trim().parse::<i32>().unwrap() << 8);
    Finished { description: format!("{command:?}"), status, stdout, stderr }
}
