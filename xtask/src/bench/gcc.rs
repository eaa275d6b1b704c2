//! Builds a generated project in C without optimising, as `make -j` would.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::peers::{GCC, cores};
use super::project::{Language, Project, Shape};
use super::timing::time;

pub(super) struct Build {
    pub project: Project,
    sources: Vec<String>,
}

impl Build {
    /// There is none without `gcc`.
    pub(super) fn generate(shape: Shape) -> Result<Option<Build>> {
        let project = GCC.installed().map(|_| Project::generate(Language::C, shape)).transpose()?;
        Ok(project.map(|project| {
            let sources = project.files.keys().filter(|file| file.ends_with(".c")).cloned().collect();
            Build { project, sources }
        }))
    }

    fn gcc(&self) -> Command {
        let mut command = GCC.command();
        command.arg("-O0").current_dir(self.project.root());
        command
    }

    fn link(&self) -> Result<f64> {
        let objects = self.sources.iter().map(|source| Path::new(source).with_extension("o"));
        Ok(time(self.gcc().args(objects).args(["-o", "program"]))?.seconds)
    }

    /// Compiles on all cores, links, and gives the seconds taken.
    pub(super) fn build_all(&self) -> Result<f64> {
        let start = Instant::now();
        let shares = self.sources.chunks(self.sources.len().div_ceil(cores()));
        std::thread::scope(|scope| {
            let jobs = Vec::from_iter(shares.map(|share| scope.spawn(move || time(self.gcc().arg("-c").args(share)))));
            jobs.into_iter().try_for_each(|job| job.join().expect("waiting for gcc does not panic").map(drop))
        })?;
        self.link()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Compiles the file that has `probe`, links, and gives the seconds taken.
    pub(super) fn rebuild_probe(&self) -> Result<f64> {
        Ok(time(self.gcc().arg("-c").arg(self.project.probe_path()))?.seconds + self.link()?)
    }

    pub(super) fn program(&self) -> Command {
        Command::new(self.project.root().join("program"))
    }
}
