.PHONY: test-notebook pin-notebook

# Jupyter, pandas and MLflow are large and only these tests need them, so they are pinned apart.
test-notebook: $(READY) ## Use the Python API in a notebook, from a wheel in a new environment
	$(BIN)/pytest tests/notebook

pin: pin-notebook
pin-notebook:
	$(PIN) --group notebook --constraint requirements/dev.txt --output-file requirements/notebook.txt
