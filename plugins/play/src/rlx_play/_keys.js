// viser's keys do nothing while a control has the focus, so the focus is given up once a control has been used.
const release = () => setTimeout(() => document.activeElement.blur());
document.addEventListener("click", event => {
  if (event.target.closest("[role=option], button, input[type=checkbox]")) release();
}, true);
document.addEventListener("keydown", event => {
  if (!["Enter", "Escape"].includes(event.key) || !event.target.matches("input")) return;
  const form = event.target.form;
  if (form && event.key === "Enter") {
    // Of its messages within 50 ms viser sends only the last, so a submit would push out the end of the text.
    event.preventDefault();
    setTimeout(() => form.requestSubmit(), 120);
  }
  release();
}, true);
