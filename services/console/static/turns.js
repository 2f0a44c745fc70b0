// The script of the list of turns. It makes the date filters use the reader's time zone, and folds
// unused filters away on a phone.

const form = document.getElementById("turn-filters");
const { from, to, zone } = form.elements;

// An address that has dates keeps its zone, so that it shows the same turns to everyone.
if (!from.value && !to.value) {
  zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.getElementById("filter-zone").textContent = zone.value;
}

// On a phone, the filters would fill the first screen.
if (!location.search && matchMedia("(max-width: 40rem)").matches) document.getElementById("more-filters").open = false;

// Empty fields are left out, to keep the address short.
form.addEventListener("formdata", ({ formData }) => {
  if (!from.value && !to.value) formData.delete("zone");
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
