//! Keeping the simulation in step with the program.

use std::sync::Arc;

use autolive_ir::image::Source;
use autolive_zio::Error;

use super::{Forecast, Happening, Session};
use crate::script::Script;
use crate::simulation::Simulation;
use crate::{Board, Trap};

fn explain(error: Error) -> String {
    let place = error.location.map(|location| format!(" at {location}")).unwrap_or_default();
    format!("the simulation has failed{place}: {}", error.message)
}

impl Session {
    /// Names the script that supplies the imports from the next start or offer on. Only the simulator has a use for it.
    pub fn simulate_with(&mut self, script: Option<Arc<Script>>) {
        self.simulating = script.filter(|_| self.options.board == Board::Sim);
    }

    /// For a program that starts. The one that runs keeps its own until `install_simulation`.
    pub(super) fn fresh_simulation(&self) -> Result<Option<Arc<Simulation>>, String> {
        self.simulating.clone().map(|script| Simulation::start(script).map(Arc::new).map_err(explain)).transpose()
    }

    pub(super) fn install_simulation(&mut self, simulation: Option<Arc<Simulation>>) {
        let output = simulation.as_ref().map(|simulation| simulation.take_output());
        self.happenings.extend(output.filter(|output| !output.is_empty()).map(Happening::Output));
        self.device.link.simulate(simulation.clone());
        (self.simulation, self.swapped) = (simulation, Vec::new());
    }

    /// For a patch. Gives the simulation that the new code is to call. Old code goes on calling one that is gone.
    pub(super) fn update_simulation(&mut self) -> Result<Option<Arc<Simulation>>, String> {
        let (Some(script), Some(simulation)) = (&self.simulating, &self.simulation) else {
            let fresh = self.fresh_simulation()?;
            return Ok(fresh.inspect(|fresh| self.install_simulation(Some(fresh.clone()))));
        };
        let swap = simulation.update(script).map_err(explain)?;
        self.happenings.extend(swap.notices().into_iter().map(Happening::Notice));
        self.interface.revision += u32::from(!swap.fragments.is_empty());
        self.swapped.extend(swap.fragments.into_iter().map(Arc::from));
        Ok(self.simulation.clone())
    }

    /// Adds what the script would change.
    pub(crate) fn forecast_simulation(&self, mut forecast: Forecast, script: Option<&Script>) -> Forecast {
        if let (Forecast::Patch { fragments, reinitialised, edits_setup, .. }, Some(simulation), Some(script)) =
            (&mut forecast, &self.simulation, script)
        {
            let swap = simulation.swap_to(script);
            fragments.extend(swap.fragments.into_iter().filter(|name| !swap.reinitialised.contains(name)));
            reinitialised.extend(swap.reinitialised);
            *edits_setup |= swap.edits_setup;
        }
        forecast
    }

    /// A trap that the simulation has caused is told as its error.
    pub(super) fn blame_simulation(&self, trap: &mut Trap) {
        let Some(error) = self.simulation.as_ref().and_then(|simulation| simulation.take_failure()) else { return };
        let calls = error.trace.into_iter().map(|autolive_zio::Call { function, location }| Source {
            function: function.unwrap_or_default().into(),
            file: location.file.into(),
            line: location.line,
            column: location.column,
        });
        trap.trace.splice(..0, calls);
        trap.message = error.message;
    }
}
