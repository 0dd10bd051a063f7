//! Answers a request that comes as JSON with all of its views at once, as Python wants them, and
//! describes both sides by a schema from which Python's types are generated.

use anstream::adapter::strip_str;
use lanecast_advisor::{Explanation, Layers, Offloading, Tuning};
use lanecast_model::{Format, Profile};
use lanecast_report::Screen;
use lanecast_validation::{MeasurementSet, Validation};
use schemars::{JsonSchema, generate::SchemaSettings, schema_for};
use serde_json::{Value, json};

use crate::{
    Calibrated, Compared, Error, Imported, Page, ProfileList, Request, Shown, Simulation, Study,
    TextView, Unobserved,
    files::Files,
    request::{Destination, Job, Machine, Pictures, Search, Tracing, Tune},
    workflow::Workflow,
};

/// The room for text that goes to no terminal.
pub const PIPE: Screen = Screen { columns: 100, lines: 32 };

/// The views `json`, `text`, `full_text` and `csv`, and the page to draw later. An error is in `json`.
pub fn views(request: Result<Request, Error>) -> (Value, Option<Page>) {
    let answer = || {
        let request = request?;
        if request.writes_to_standard_output() {
            return Err(Error::input(
                "a result for Python and an output file cannot both go to standard output",
            ));
        }
        let mut reply = request.run(&Unobserved)?;
        let mut plain = |view| Ok::<_, Error>(strip_str(&reply.to_text(view)?).to_string());
        let text = plain(TextView::Brief(PIPE, "to_text(verbose=True)"))?;
        let full_text = plain(TextView::Full { columns: PIPE.columns })?;
        let page = if let Shown::Page(page) = reply.shown { Some(*page) } else { None };
        Ok((
            json!({ "json": reply.json, "text": text, "full_text": full_text, "csv": reply.csv }),
            page,
        ))
    };
    answer().unwrap_or_else(|error| (json!({ "json": { "error": error } }), None))
}

/// Checks the content of a layer file, and writes it.
pub fn save_layers(json: &str, file: &Destination) -> Result<(), Error> {
    let layers = Layers::parse(json, Format::Json)?;
    Files::default().claim(file)?.write_document(&layers)
}

/// The plans that a request to tune allows.
pub fn search_of(request: &str) -> Result<lanecast_advisor::Search, Error> {
    Ok(tune_request(request)?.search.choices())
}

/// The machine that a request to tune is about.
pub fn profile_of(request: &str) -> Result<Profile, Error> {
    let machine = tune_request(request)?.machine;
    Workflow::run(&machine, &Unobserved, |workflow| machine.load(workflow))
}

fn tune_request(request: &str) -> Result<Tune, Error> {
    let Request::Tune(request) = Request::from_json(request)? else {
        return Err(Error::input("this is not a request to tune"));
    };
    Ok(request)
}

/// The JSON Schemas of all requests, of the groups of options that they share, and of each
/// result by Python's name for it.
pub fn schemas() -> Value {
    let mut generator = SchemaSettings::default().for_serialize().into_generator();
    let results = json!({
        "Simulation": Simulation::json_schema(&mut generator),
        "Tuning": Tuning::json_schema(&mut generator),
        "Offloading": Offloading::json_schema(&mut generator),
        "Explanation": Explanation::json_schema(&mut generator),
        "Comparison": Compared::json_schema(&mut generator),
        "Study": Study::json_schema(&mut generator),
        "Import": Imported::json_schema(&mut generator),
        "MeasurementSet": MeasurementSet::json_schema(&mut generator),
        "ProfileList": ProfileList::json_schema(&mut generator),
        "Calibration": Calibrated::json_schema(&mut generator),
        "Validation": Validation::json_schema(&mut generator),
    });
    let groups = json!({
        "Machine": schema_for!(Machine),
        "Tracing": schema_for!(Tracing),
        "Job": schema_for!(Job),
        "Search": schema_for!(Search),
        "Pictures": schema_for!(Pictures),
    });
    let parts = generator.definitions();
    json!({ "requests": schema_for!(Request), "groups": groups, "results": results, "parts": parts })
}
