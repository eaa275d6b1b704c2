//! A live session that a script has opened. Like any other, it patches the program after each save.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::Result;
use autolive_ide::{Project, Report, Save, Watcher};
use autolive_live::{Live, Options, Update};

use crate::lock;
use crate::news::News;

pub(crate) struct Connection {
    pub news: Arc<News>,
    pub opened: Instant,
    inputs: Sender<Input>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

enum Input {
    Saved(Save),
    Update(Update<Report>),
    Quit,
}

impl Connection {
    /// `open` runs on the connection's thread, which owns the database. Its news tells how the start went.
    pub(crate) fn start(open: impl FnOnce() -> Result<(Project, Options)> + Send + 'static) -> Result<Connection> {
        let (news, (inputs, inbox)) = (Arc::<News>::default(), mpsc::channel());
        let (own, saves) = (news.clone(), inputs.clone());
        let thread = autolive_base::deep_thread().spawn(move || {
            let served = open().and_then(|(project, options)| serve(project, options, &own, saves, &inbox));
            own.hear(Err(served.err().unwrap_or_else(|| anyhow::anyhow!("the board has been disconnected"))));
        })?;
        Ok(Connection { news, opened: Instant::now(), inputs, thread: Mutex::new(Some(thread)) })
    }

    pub(crate) fn send(&self, update: Update<Report>) {
        _ = self.inputs.send(Input::Update(update));
    }

    /// Waits until the target has been let go of.
    pub(crate) fn close(&self) {
        _ = self.inputs.send(Input::Quit);
        _ = lock(&self.thread).take().map(JoinHandle::join);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

fn serve(
    mut project: Project,
    options: Options,
    news: &Arc<News>,
    saves: Sender<Input>,
    inbox: &Receiver<Input>,
) -> Result<()> {
    let mut watcher = Watcher::new(move |save| _ = saves.send(Input::Saved(save)))?;
    let (news, board) = (news.clone(), options.board.clone());
    let live = Live::start(options, move |event| news.hear(event));
    project.reload(&watcher.follow(&project.db)?);
    project.build_for(&live, &board, &mut watcher, Instant::now())?;
    loop {
        match inbox.recv()? {
            Input::Saved(save) if project.take(&save) => project.build_for(&live, &board, &mut watcher, save.time)?,
            Input::Saved(_) => {}
            Input::Update(update) => live.send(update),
            Input::Quit => return Ok(()),
        }
    }
}
