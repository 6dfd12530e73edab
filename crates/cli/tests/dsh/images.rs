//! Images reach the model as image data, each once.

use serde_json::json;
use testkit::dsh::{image, text};
use testkit::engine::{Reply, Request};
use testkit::{PNG, Shape};

use crate::stage::Stage;

crate::on_both_shapes!(attached_and_read_images_arrive_also_in_a_new_session);

#[track_caller]
fn assert_squares(request: &Request, count: usize) {
    let images = request.images();
    assert_eq!(images.len(), count, "{request:?}");
    assert_eq!(request.count("belongs here.]"), count, "{request:?}");
    for image in images {
        assert_eq!((&*image.mime_type, &*image.bytes), ("image/png", PNG));
    }
}

fn attached_and_read_images_arrive_also_in_a_new_session(shape: Shape) {
    let stage = Stage::with(shape, json!({"reuseSessions": false}), |engine| engine);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    stage.dsh.write("square.png", PNG);
    stage.queue([
        Reply::call("read_image", json!({"file_path": "square.png"})),
        Reply::text("Alike."),
    ]);
    let turn = chat.send([text("Compare this"), image("image/png", PNG), text("with the file.")]);
    assert_eq!(turn.wait().answer(), "Alike.");

    let [attached, read] = &stage.engine.requests()[..] else { panic!("not two requests") };
    assert_squares(attached, 1);
    let placed = "Compare this\n[Attached image 1 belongs here.]\nwith the file.";
    assert!(attached.prompt().contains(placed), "{attached:?}");
    assert_squares(read, 2);

    assert_squares(&stage.turn(&chat, "Look again.", []), 2);
    assert_eq!(stage.sessions_used(), 2);
}
