#!/usr/bin/env bats
# IDX files as they are distributed, and as they go wrong.

load common

IMAGES=train-images-idx3-ubyte
LABELS=train-labels-idx1-ubyte

setup_file() {
    files dataset "$BATS_FILE_TMPDIR/clean"
    output=$(ddp-mlp --data "$BATS_FILE_TMPDIR/clean" --hidden 8 --epochs 2 --lr 0.1)
    CLEAN="$(field weights) $(field accuracy)"
    export CLEAN
}

fresh() {
    cd "$(mktemp -d "$BATS_TEST_TMPDIR/a folder %s.XXXX")" && cp "$BATS_FILE_TMPDIR"/clean/* .
}

reads_as_clean() {
    run -0 ddp-mlp --data "$PWD/" --hidden 8 --epochs 2 --lr 0.1
    assert_equal "$(field weights) $(field accuracy)" "$CLEAN"
}

rejects() {
    run train 2 --data .
    refused "$1"
}

# rename SED_SCRIPT
rename() {
    for name in *; do
        new=$(sed "$1" <<<"$name")
        [[ $new == "$name" ]] || mv "$name" "$new"
    done
}

@test "gzipped, beside the plain files, and unpacked by a browser under the old name" {
    fresh && gzip -k ./*
    reads_as_clean
    rm ./*ubyte
    reads_as_clean
    fresh && rename 's/$/.gz/'
    reads_as_clean
}

@test "names of Windows unpackers and Kaggle, with their folders and macOS's litter" {
    fresh && rename 's/-idx/.idx/'
    mkdir $IMAGES
    touch ._$IMAGES $IMAGES.gz.part README
    reads_as_clean
    rm -r $IMAGES ./*.part README && rename 's/.*/\U&/'
    reads_as_clean
}

@test "names of EMNIST, and the integer label rows of QMNIST" {
    fresh && rename 's/^/emnist-digits-/; s/t10k/test/'
    reads_as_clean
    fresh && files qmnist_labels $LABELS train-labels-idx2-int
    rm $LABELS && rename 's/^/qmnist-/; s/t10k/test/'
    reads_as_clean
}

@test "one split of EMNIST's archive is chosen by the start of its names" {
    fresh && rename 's/^/emnist-digits-/; s/t10k/test/'
    for name in *; do echo unread >"${name/digits/balanced}"; done
    touch emnist-digits-mapping.txt
    rejects 'choose one by the start of its names, as in --data ./emnist-digits'
    for choice in emnist-digits "$PWD/EMNIST-Digits-"; do
        run -0 ddp-mlp --data "$choice" --hidden 8 --epochs 2 --lr 0.1
        assert_equal "$(field weights) $(field accuracy)" "$CLEAN"
    done
    run train 2 --data emnist
    refused 'holds several data sets'
    run train 2 --data emnist-digits-train # not half of a data set
    refused 'cannot read the data folder emnist-digits-train'
}

@test "one-hot labels are read, and other rows refused" {
    for form in '3 i' '8 i' '10 i' '10 B'; do
        read -ra form <<<"$form"
        fresh && files one_hot $LABELS "${form[@]}" && files one_hot t10k-labels* "${form[@]}"
        reads_as_clean
    done
    for columns in 8 10; do
        fresh && files one_hot $LABELS $columns i 1
        rejects "it has $columns values for each item, but item 0 is not one-hot"
    done
}

@test "the names of a second download, unless the first is other data" {
    for script in 's/.gz/ (1).gz/' 's/.gz/(2).gz/' 's/$/.1/' 's/.gz/ - Copy.gz/' 's/-idx/ (1).idx/'; do
        fresh && gzip ./* && rename "/t10k/$script"
        reads_as_clean
    done
    fresh && cp $IMAGES "$IMAGES (1)"
    reads_as_clean
    files flip "$IMAGES (1)" 100
    rejects "holds several data sets: $IMAGES and $IMAGES (1) differ"
}

@test "subfolders: a test set of its own, torchvision's root, and 7-Zip's folder for each file" {
    fresh && mkdir test && mv t10k* test
    reads_as_clean
    fresh && mkdir -p FashionMNIST/raw && gzip -k ./*ubyte && mv ./*ubyte* FashionMNIST/raw
    reads_as_clean
    mkdir MNIST && files dataset MNIST/raw 40
    rejects "holds several data sets: FashionMNIST/raw/t10k-images-idx3-ubyte and MNIST/raw/"
    fresh && rename 's/-idx/.idx/'
    for name in *; do mkdir "${name/./-}" && mv "$name" "${name/./-}"; done
    reads_as_clean
}

@test "another data set in a subfolder is left alone, and lends no test set" {
    fresh && files dataset other 40
    reads_as_clean
    rm t10k*
    run -0 ddp-mlp --data .
    assert_contains '. has no test set'
    refute_contains accuracy
}

@test "a file in place of the folder gets the cure" {
    fresh
    run train 2 --data $IMAGES
    refused 'is a file; --data needs the folder'
}

@test "without a test set there is no accuracy, and it says so" {
    fresh && rm t10k*
    run -0 ddp-mlp --data . --hidden 8 --epochs 2 --lr 0.1
    refute_contains accuracy
    assert_contains 'has no test set, named like t10k-images'
    assert_contains "$(field weights)" "$CLEAN"
}

@test "missing and ambiguous files" {
    rejects 'has no file like train-images-idx3-ubyte'
    run train 2 --data nowhere
    refused 'cannot read the data folder nowhere: No such file or directory'
    fresh && rm t10k-labels*
    rejects 't10k-images-idx3-ubyte has no labels file beside it'
    fresh && cp $IMAGES emnist-letters-$IMAGES
    rejects 'holds several data sets, such as emnist-letters-train'
}

@test "truncated and damaged files" {
    fresh && truncate -s -1 $IMAGES
    rejects "$IMAGES: truncated"
    : >$IMAGES
    rejects 'truncated: it ends within its header'
    echo '<!DOCTYPE html>' >$IMAGES
    rejects 'not an IDX file'
    fresh && echo >>$LABELS
    rejects 'holds more than the 50 items'
    fresh && gzip $IMAGES && truncate -s -2 $IMAGES.gz
    rejects 'truncated: the gzip stream ends early'
    fresh && gzip $IMAGES && files flip $IMAGES.gz -6
    rejects 'the gzip data is damaged'
}

@test "mismatched files" {
    fresh && cp t10k-labels-idx1-ubyte $LABELS
    rejects "has 50 images, but ./$LABELS has 20 labels"
    cp $IMAGES $LABELS
    rejects 'holds images, not labels'
    fresh && cp $LABELS $IMAGES
    rejects 'holds labels, not images'
    fresh && files dataset wide 50 20 5 && cp wide/t10k* .
    rejects 'has 25 pixels in an image, but the training set has 16'
}

@test "absurd headers" {
    fresh
    printf '\0\0\10\3\377\377\377\377\0\0\0\4\0\0\0\4' >$IMAGES
    rejects 'claims 4294967295 items of 16 bytes'
    printf '\0\0\10\3\0\0\0\1\377\377\377\377\377\377\377\377' >$IMAGES
    rejects 'claims items of 4294967295 bytes'
    printf '\0\0\10\3\0\0\0\0\0\0\0\4\0\0\0\4' >$IMAGES
    rejects 'claims 0 items'
    printf '\0\0\10\3\4\0\0\0\0\0\0\34\0\0\0\34' >$IMAGES # 52 GB, which is within the limits
    rejects 'truncated'
    printf '\0\0\15\3' >$IMAGES
    rejects 'IDX type 0x0d'
}

@test "a rank whose copy is missing, or differs, is named" {
    for rank in 0 2; do cp -r "$BATS_FILE_TMPDIR/clean" data$rank; done
    run "$LAUNCH" 3 sh -c 'exec ddp-mlp --data data$RANK'
    refused "rank 1 on $HOSTNAME: cannot read the data folder data1"
    cp -r data0 data1 && files flip data1/$IMAGES 100
    run "$LAUNCH" 3 sh -c 'exec ddp-mlp --data data$RANK'
    refused 'rank 1 read other data than rank 2'
}
