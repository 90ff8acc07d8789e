// The page as a whole. Before this come parts/, which know nothing of models, and then sections/.

filled(document.body, {}, [
  heading(),
  html(
    "main",
    {},
    scores ? scoresSection() : totals(),
    checkpointsSection(),
    logSection(),
    errorsSection(),
    gallerySection(),
    fixesSection(),
    labelsSection(),
    scores && section("model", "Model", totals()),
    layersSection(),
    pictureSection(),
    costsSection(),
    weightsSection(),
    columns(scheduleSection(), anchorsSection()),
    namesSection(),
    cfgSection(),
  ),
  html("footer", {}, `Written by darkcli ${facts.version}.`),
]);
refill(
  document.querySelector("nav"),
  all("section").map((part) => link(part.id, part.firstChild.textContent)),
);
followTheWindow();
followAddresses();
