//! `autolive live` on a real terminal.

use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::clients::Client;
use crate::support::has;

pub(crate) struct Terminal(pub TempDir);

impl Terminal {
    pub(crate) fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("tmux");
        command
            .args(["-u", "-f", "/dev/null", "-S", "socket"])
            .args(arguments)
            .current_dir(&self.0)
            .env("LC_ALL", "C.UTF-8");
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    }

    /// Gives the screen once its last lines are as wanted.
    #[track_caller]
    pub(crate) fn shows(&self, is_wanted: impl Fn(&[&str]) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if is_wanted(&Vec::from_iter(screen.trim_end().lines())) {
                return screen;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "{screen}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn watches_and_the_status_stay_below_the_output_and_the_terminal_is_given_back() {
    if !has("tmux") {
        return;
    }
    let program = "var step = 1\nvar n = 0\nloop { n += step; print(\"at\", n); sleep_ms(20) }\n";
    let terminal = Terminal(Client::folder(&[("main.at", program)]));
    let script = "\"$0\" live; echo \"ended with $?\"; read line; echo \"then $line\"; read line";
    terminal.tmux(&["new", "-d", "-x", "100", "-y", "20", "sh", "-c", script, env!("CARGO_BIN_EXE_autolive")]);
    terminal.shows(|lines| matches!(lines, [.., status, ">"] if status.starts_with("hot zone ")));

    terminal.tmux(&["send-keys", "watch n", "Enter", "set step -", "7x", "BSpace"]);
    let screen = terminal.shows(|lines| {
        matches!(lines, [.., output, watch, _, "> set step -7"] if output.starts_with("at ") && watch.contains('▁') && watch.contains('█'))
    });
    assert_eq!((screen.matches("main.n = ").count(), screen.matches("hot zone").count()), (1, 1), "{screen}");
    terminal.tmux(&["send-keys", "Enter"]);
    terminal.shows(|lines| lines.iter().any(|line| line.starts_with("main.n = -")));

    std::fs::write(terminal.0.path().join("main.at"), program.replace("print(\"at\", n); ", "")).unwrap();
    terminal.shows(|lines| lines.iter().any(|line| line.starts_with("patched main.loop: ") && line.ends_with(" ms")));
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows(|lines| lines.last() == Some(&"ended with 0"));
    terminal.tmux(&["send-keys", "typed", "Enter"]);
    terminal.shows(|lines| lines.ends_with(&["typed", "then typed"]));
}
