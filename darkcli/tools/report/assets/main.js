// The page as a whole. Before this come parts/, which know nothing of models, and then sections/.

const modelSections = () => [
  scores ? scoresSection() : !facts.verdict && totals(),
  checkpointsSection(),
  logSection(),
  errorsSection(),
  gallerySection(),
  fixesSection(),
  labelsSection(),
  (scores ?? facts.verdict) && section("model", "Model", totals()),
  layersSection(),
  pictureSection(),
  costsSection(),
  weightsSection(),
  columns(scheduleSection(), anchorsSection()),
  namesSection(),
];

filled(document.body, {}, [
  heading(),
  html("main", {}, verdictSection(), facts.layers.length > 0 && modelSections(), cfgSection()),
  html("footer", {}, `Written by darkcli ${facts.version}.`),
]);
refill(
  document.querySelector("nav"),
  all("section").map((part) => link(part.id, part.firstChild.textContent)),
);
followTheWindow();
followAddresses();
