const input = document.querySelector("input[type=file]");
input.addEventListener("change", () => input.form.requestSubmit());
